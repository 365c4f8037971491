package op_test

import (
	"testing"
	"time"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
)

func TestACheckSeesTheRowsThatALimitDoesNotNeed(t *testing.T) {
	Fails(t, ErrorOf(t, op.Limit(op.Check(From(append(lo.Range(2000), 7)), op.Unique("numbers", Itself[int])), 1)), "7, 2 times")
}

func TestChecksAndWindowsThatCannotWorkAreFaults(t *testing.T) {
	rows := op.KeyBy(From([]Sample{{}}), KeyOf)
	for want, err := range map[string]error{
		"no expectation":       ErrorOf(t, op.Check(rows)),
		`no column "Missing"`:  ErrorOf(t, op.Check(rows, op.NoNull("Missing"))),
		"function of the rows": ErrorOf(t, op.Check(rows, op.Unique("ids", idOf))),
		"use Aggregate":        ErrorOf(t, op.Window(rows, NOf, Itself, op.Quantile("N", 0.5))),
		"ascend by a time":     ErrorOf(t, op.Window(rows, NOf, Itself, op.OverTime(time.Hour, 0, op.Sum("N")))),
		"N has 2 accumulators": ErrorOf(t, op.Window(rows, NOf, Itself, op.Sum("N"), op.Rank("N"))),
		"ends before it":       ErrorOf(t, op.Window(rows, NOf, Itself, op.OverRows(1, -2, op.Sum("N")))),
		"Within needs times":   ErrorOf(t, op.AsOfJoin(rows, rows, KeyOf, KeyOf, NOf, NOf, op.Within(time.Hour))),
	} {
		Fails(t, err, "invalid pipeline", want)
	}
}
