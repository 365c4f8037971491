package task_test

import (
	"strings"
	"testing"

	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestAReplacementRemovesOnlyWhatWasMeant(t *testing.T) {
	days := strings.Fields
	for _, c := range []struct {
		byPartition                     bool
		unwritten                       task.Unwritten
		read, written, removed, refusal string
	}{
		{written: "a", removed: "a b c"},
		{byPartition: true, written: "a d", removed: "a"},
		{byPartition: true, read: "a", written: "b", removed: "b"},
		{byPartition: true, read: "a b", written: "a", refusal: "out (b)"},
		{byPartition: true, read: "a b", written: "a", unwritten: task.KeepUnwritten, removed: "a"},
		{byPartition: true, read: "a b", written: "a", unwritten: task.DropUnwritten, removed: "a b"},
	} {
		job := NewJob(t, 16<<20)
		job.Unwritten = c.unwritten
		removed, err := job.Replaced(task.Replacement{
			Output: "out", ByPartition: c.byPartition, Present: days("a b c"), Read: days(c.read), Written: days(c.written),
		})
		if c.refusal != "" {
			Fails(t, err, c.refusal, "job.DropUnwritten()")
			continue
		}
		OK(t, err)
		Equal(t, strings.Join(removed, " "), c.removed)
	}
}
