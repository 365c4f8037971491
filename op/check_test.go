package op_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestAFailedCheckListsAllThatIsWrongAndCommitsNothing(t *testing.T) {
	type entry struct {
		ID  int64
		Tag *int64
	}
	dir, id := t.TempDir(), func(e entry) int64 { return e.ID }
	load := func(text string) error {
		checked := op.Check(pipeline.From(files.ReadCSV[entry](File(t, "a.csv", text))), op.Unique("ids", id), op.NoNull(), op.AtLeast(2),
			op.Unique("tags", func(e entry) *int64 { return e.Tag }), op.Every("small ids", func(e entry) bool { return e.ID < 9 }))
		return lo.T2(job.Run(t.Context(), checked.To(files.WriteCSV(dir)))).B
	}
	err := load("1,\n1,\n9,5\n")
	Fails(t, err, "- unique ids: 1 value repeats\n    1, 2 times", "- no NULL: 2 rows fail", `a.csv, line 2: {"ID":1,"Tag":null}`,
		"- small ids: 1 row fails")
	Equal(t, []any{errors.Is(err, op.ErrCheckFailed), strings.Contains(err.Error(), "tags"), Tree(t, dir)},
		[]any{true, false, map[string]string{}})
	Fails(t, load(""), "- at least 2 rows: found 0")
	OK(t, load("1,5\n2,6\n"))
	Equal(t, Tree(t, dir)["part-00000.csv"], "1,5\n2,6\n")
}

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
