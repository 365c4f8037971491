package delimited

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// Distinct returns a header's names, with those that repeat an earlier one as n_2, n_3 and so on.
func Distinct(names []string) []string {
	taken := lo.SliceToMap(names, func(name string) (string, bool) { return text.Loosely(name), true })
	counts, distinct := map[string]int{}, slices.Clone(names)
	for i, name := range names {
		name = strings.TrimSpace(name)
		key := strings.ToLower(name)
		counts[key]++
		if counts[key] == 1 || name == "" {
			continue
		}
		for taken[text.Loosely(fmt.Sprint(name, "_", counts[key]))] {
			counts[key]++
		}
		distinct[i] = fmt.Sprint(name, "_", counts[key])
		taken[text.Loosely(distinct[i])] = true
	}
	return distinct
}

// wantedRepeats numbers only the repeats that a column asks for. With the others a name stays ambiguous, and is refused.
func wantedRepeats(columns []schema.Field, names []string) []string {
	distinct := Distinct(names)
	for i := range names {
		if distinct[i] == names[i] {
			continue
		}
		if at, _ := text.FieldNamed(distinct[i], columns); at < 0 {
			distinct[i] = names[i]
		}
	}
	return distinct
}

var (
	valueFirst = regexp.MustCompile(`^\s*(-?\d+|\d{4}-\d\d-\d\d.*)\s*$`)
	valueLater = regexp.MustCompile(`^\s*(-?\d+\.\d+(_\d)?|-?\d{1,3}_\d)\s*$`)
)

// LooksLikeRow reports whether Distinct names seem to be values. Years and days after a first name are usual in a header.
func LooksLikeRow(names []string) bool {
	isNumbered := slices.Equal(names, lo.Times(len(names), strconv.Itoa)) // As pandas names columns.
	return len(names) > 0 && !isNumbered && (valueFirst.MatchString(names[0]) || slices.ContainsFunc(names, valueLater.MatchString))
}
