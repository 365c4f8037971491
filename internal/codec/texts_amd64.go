package codec

import "github.com/mr2/mr2/internal/batch"

// textForm is for the strings of one length. past has ones where they have ended, and kept has ones where they have not,
// then their end, and last the length of their encoding.
type textForm struct{ past, kept [16]byte } //nolint:unused // The assembly reads it.

var textForms = listTextForms() //nolint:unused // As above.

func listTextForms() (forms [MaxShort]textForm) { //nolint:unused // As above.
	for n := range forms {
		form := &forms[n]
		for i := range form.past {
			if i < n {
				form.kept[i] = 0xFF
			} else {
				form.past[i] = 0xFF
			}
		}
		form.kept[n], form.kept[MaxShort] = stringEnd, byte(n+1)
	}
	return forms
}

//go:noescape
func shortTextsInVectors(dst *Words, column batch.Vector, rows *int32, n int)

// setShortTexts is appendShortTexts for the first column. It may also give up on a string that is empty or at the end of its page.
func setShortTexts(dst []Words, column batch.Vector, rows []int32) {
	if len(rows) > 0 {
		shortTextsInVectors(&dst[:len(rows)][0], column, &rows[0], len(rows))
	}
}
