package task_test

import (
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestCallsDifferExactlyWhereTheirArgumentsDo(t *testing.T) {
	Equal(t, task.Call("Limit", new(1)), task.Call("Limit", new(1)))
	calls := []string{
		task.Call("Limit", new(1)), task.Call("Limit", new(2)),
		task.Call("Also", []string{"a b"}), task.Call("Also", []string{"a", "b"}),
		task.Call("TimeZone", time.FixedZone("", 0)), task.Call("TimeZone", time.FixedZone("", 3600)),
	}
	Equal(t, lo.FindDuplicates(calls), []string{})
}
