package op

import (
	"iter"
	"time"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// Sessions cuts each key's rows, in the order of their times, wherever more than gap lies between two,
// and emits what fn makes of each piece: (K, many V) → many (K, Out). The rows stream, once.
func Sessions[K, V, Out any](
	b pipeline.Builder[K, V], at func(row V) time.Time, gap time.Duration, fn func(key K, rows iter.Seq[V]) Out,
) pipeline.Builder[K, Out] {
	type key = ordered[K, time.Time]
	node := inOrderNode("sessions", b, at, nil, fn)
	node.New = func(step *task.Step, _ bool) operator.Operator {
		c, s := operator.NewContext[K, Out](step), &session[key, V]{at: at, gap: gap}
		rows := s.rows
		return reducing(c, func(first key, values *operator.Values[key, V]) (err error) {
			s.values = values
			for s.advance(); s.hasRow && err == nil; {
				s.isOpen = true
				out := fn(first.Key, rows)
				for s.isOpen {
					s.advance()
				}
				err = c.Emit(first.Key, out)
			}
			return err
		})
	}
	return dependingOn(declare[K, Out](node), gap)
}

// session looks one row ahead.
type session[K, V any] struct {
	values *operator.Values[K, V]
	at     func(V) time.Time
	gap    time.Duration
	row    V
	last   time.Time
	// isOpen says that row belongs to the session being read.
	hasRow, isOpen bool
}

func (s *session[K, V]) advance() {
	if s.row, s.hasRow = s.values.Next(); !s.hasRow {
		s.isOpen = false
		return
	}
	now := s.at(s.row)
	s.isOpen, s.last = s.isOpen && !now.After(s.last.Add(s.gap)), now
}

func (s *session[K, V]) rows(yield func(V) bool) {
	for s.isOpen {
		row := s.row
		s.advance()
		if !yield(row) {
			return
		}
	}
}
