package rdbms

import (
	"slices"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestEvenBoundsAscendWithinTheirRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ends, n := slices.Sorted(slices.Values(rapid.SliceOfN(rapid.Int64(), 2, 2).Draw(t, "ends"))), rapid.IntRange(1, 100).Draw(t, "n")
		bounds := Evenly(ends[0], ends[1], n)
		all := slices.Concat(ends[:1], bounds, ends[1:])
		Equal(t, []bool{len(bounds) < n, slices.IsSorted(all), len(lo.Uniq(all[:len(all)-1])) == len(all)-1}, []bool{true, true, true})
	})
}

func TestADialectQuotesNamesAndNumbersParameters(t *testing.T) {
	db := &DB{Dialect: Dialect{Quote: "`", Placeholder: "@p"}}
	Equal(t, db.own(Table{"a`?", "b"}, "UPDATE $t SET x = ? WHERE y = ?"), "UPDATE `a``?`.`b` SET x = @p1 WHERE y = @p2")
}
