package operator_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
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
