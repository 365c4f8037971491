package op

import (
	"errors"
	"fmt"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

// ErrNotConverged is wrapped by the error of a [Repeat] that reached its limit.
var ErrNotConverged = errors.New("the loop has not converged")

// The counter that tells [Repeat] to go on.
const (
	changesGroup = "op"
	changesName  = "changes"
)

// CountChanges passes on every row, and counts those that have changed for [Repeat].
func CountChanges[K, V any](b pipeline.Builder[K, V], changed func(row V) bool) pipeline.Builder[K, V] {
	return onRows[K, V](plan.Map, "count changes", edgeOf(b), filterOfTask[K](func(step *task.Step) func(V) bool {
		changes := step.Counter(task.CounterName{Group: changesGroup, Name: changesName})
		return func(row V) bool {
			if changed(row) {
				changes.Add(1)
			}
			return true
		}
	}), changed)
}

// Repeat runs rounds, numbered from 0, until one counts no changes, and returns how many that took.
// A round is a job that usually reads what the one before wrote, and may overwrite it.
func Repeat(limit int, run func(round int) (*job.Result, error)) (rounds int, _ error) {
	var changes int64
	for ; rounds < limit; rounds++ {
		result, err := run(rounds)
		if err != nil {
			return rounds, fmt.Errorf("round %d: %w", rounds, err)
		} else if changes = result.Counters[changesGroup][changesName]; changes == 0 {
			return rounds + 1, nil
		}
	}
	return rounds, fmt.Errorf("%w: after %d rounds, %d rows still change", ErrNotConverged, limit, changes)
}
