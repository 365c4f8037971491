package task

import (
	"fmt"
	"sync"
)

// RejectedRows counts all that a job has rejected.
func RejectedRows() CounterName { return CounterName{Group: "files", Name: "rejected rows"} }

// Rejecter is who sends bad rows to an output: the source with that ID, or ByStages.
type Rejecter struct {
	Output string
	Source int
}

// ByStages stands for all stages together.
const ByStages = -1

// Rejected is how many rows a task has rejected, and the limit that it had for the job.
type Rejected struct{ Rows, Limit int64 }

// Rejections counts the rows that a job's running and finished tasks have rejected. A source's
// limit is on its own and the stages', and a stage's limit on all that go to its output.
type Rejections struct {
	mu   sync.Mutex
	rows map[Rejecter]int64
}

// Add counts some, or takes them back if sign is -1. It reports whether all limits still hold.
func (r *Rejections) Add(rejected map[Rejecter]Rejected, sign int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	within := true
	for who, some := range rejected {
		if r.rows == nil {
			r.rows = map[Rejecter]int64{}
		}
		r.rows[who] += sign * some.Rows
		var counted int64
		for other, rows := range r.rows {
			if other.Output == who.Output && (other == who || min(other.Source, who.Source) == ByStages) {
				counted += rows
			}
		}
		within = within && counted <= some.Limit
	}
	return within
}

// Reject counts a bad row, or returns its cause if it is one too many.
func (s *Step) Reject(who Rejecter, limit int64, cause error) error {
	t := s.Task
	if t.rejected == nil {
		t.rejected = map[Rejecter]Rejected{}
	}
	t.rejected[who] = Rejected{t.rejected[who].Rows + 1, limit}
	if !t.Env.Rejections.Add(map[Rejecter]Rejected{who: {1, limit}}, 1) {
		return fmt.Errorf("%w; that is one more than the %d bad rows that may be rejected", cause, limit)
	}
	s.Counter(RejectedRows()).Add(1)
	return nil
}

// Rejected returns what the task has added to its job's Rejections.
func (t *Task) Rejected() map[Rejecter]Rejected { return t.rejected }
