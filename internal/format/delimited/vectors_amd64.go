package delimited

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VBMI

// numberForm says what the last 16 bytes of a number look like.
type numberForm struct {
	// zeros is the least that each byte may be, and spans by how much it may exceed that. order takes out the point.
	zeros, spans, order [numberReach]byte
	// needed and barred have a bit for each byte that must be part of the number, or must not, for four numbers.
	needed, barred uint64
}

func formOf(scale, most int) numberForm {
	const fourLanes, none = 0x0001_0001_0001_0001, 0x80
	point := min(1, scale)
	form := numberForm{needed: fourLanes << (numberReach - 1 - scale - point), barred: fourLanes * (1<<(numberReach-most-point) - 1)}
	for i := range byte(numberReach) {
		form.zeros[i], form.spans[i], form.order[i] = '0', 9, i
	}
	if scale > 0 {
		at := numberReach - 1 - scale
		form.zeros[at], form.spans[at] = '.', 0
		copy(form.order[1:], form.order[:at])
		form.order[0] = none
	}
	return form
}

//go:noescape
func readDigitsInVectors(window *byte, fields *span, width int, digits *int64, fours int, form *numberForm)

// readDigitsInFours is readDigitsInWords for as many of the fields as it returns.
func readDigitsInFours(window []byte, fields []span, width int, digits []int64, scale, most int) int {
	fours := len(digits) / 4
	if !hasVectors || fours == 0 {
		return 0
	}
	form := formOf(scale, most)
	readDigitsInVectors(&window[0], &fields[:(4*fours-1)*width+1][0], width, &digits[0], fours, &form)
	return 4 * fours
}

// cutWithoutQuotes returns how many rows it has cut, how many marks they had, and where the next starts.
//
//go:noescape
func cutWithoutQuotes(window *byte, marks []uint16, fields *span, rows []batchRow, width, separator, at, limit int) (n, used, next int)

// cutPlainRows does what cut does for the batch's rows from first on, until one has a quote, and returns their number.
// The compiler's loop takes four times the instructions.
func (q *quickParser) cutPlainRows(first, limit int) int {
	width := len(q.columns)
	n, used, next := cutWithoutQuotes(&q.window[0], q.marks, &q.fields[first*width], q.rows[first:], width, int(q.separator), q.at, limit)
	q.at, q.marks = next, q.marks[used:]
	return n
}
