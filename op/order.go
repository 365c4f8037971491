package op

import (
	"iter"
	"math"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// wholeKey is sortorder's name for a scalar key. Here it stands for all of any.
const wholeKey = "key"

// ordered is the key of a secondary sort.
type ordered[K, W any] struct {
	Key   K
	Order W
}

// orderWithin returns the columns that sort an ordered by its Key, and then its Order as given.
func orderWithin[K any](order []sortorder.Column) []sortorder.Column {
	columns := lo.Map(keyColumn[K](), func(name string, _ int) sortorder.Column { return sortorder.Asc(name) })
	for _, column := range order {
		name := "Order"
		if !strings.EqualFold(column.Name(), wholeKey) {
			name += "." + column.Name()
		}
		columns = append(columns, lo.Ternary(column.Descending(), sortorder.Desc(name), sortorder.Asc(name)))
	}
	return columns
}

// Sort sorts all rows by the result of by, and drops their keys. Equal ones keep their input order, and the
// output's files, taken by name, are sorted as a whole. It ascends, unless order names fields of that
// result or, as "key", all of it: sortorder.Desc("key") puts the greatest first.
func Sort[K, V, W any](b pipeline.Builder[K, V], by func(row V) W, order ...sortorder.Column) pipeline.Builder[stage.None, V] {
	type key = ordered[stage.None, W]
	keyed := mapper(b, "order by", by, func(c *stage.Context[key, V], _ K, row V) error { return c.Emit(key{Order: by(row)}, row) })
	return named(pipeline.AddReducer(keyed.SortBy(orderWithin[stage.None](order)...).Partition(partitioner.TotalOrder()),
		stage.ReduceFunc(func(c *stage.Context[stage.None, V], _ key, rows *stage.Values[key, V]) error {
			return emitFirst(c, stage.None{}, rows.All(), math.MaxInt)
		})), "sort")
}

func withinKeys[K, V, W any](b pipeline.Builder[K, V], by func(row V) W, order []sortorder.Column) pipeline.Builder[ordered[K, W], V] {
	keyed := mapper(b, "order by", by, func(c *stage.Context[ordered[K, W], V], key K, row V) error {
		return c.Emit(ordered[K, W]{key, by(row)}, row)
	})
	return groupedBy[K](keyed.SortBy(orderWithin[K](order)...))
}

// InOrder passes each key's rows to fn, sorted as for [Sort], for running totals, lags and ranks:
// (K, many V) → many (K, Out). The rows stream, once, so they may be more than memory holds.
func InOrder[K, V, W, Out any](
	b pipeline.Builder[K, V], by func(row V) W, fn func(key K, rows iter.Seq[V], emit func(Out)), order ...sortorder.Column,
) pipeline.Builder[K, Out] {
	return inKeyOrder(named(pipeline.AddReducer(withinKeys(b, by, order), func() stage.Reducer[ordered[K, W], V, K, Out] {
		var e emitter[K, Out]
		var rows iter.Seq[V]
		emit := e.emit
		return stage.ReduceFunc(func(c *stage.Context[K, Out], first ordered[K, W], values *stage.Values[ordered[K, W], V]) error {
			if e.context, e.key = c, first.Key; rows == nil { // A task has one Values.
				rows = values.All()
			}
			fn(first.Key, rows, emit)
			return nil
		})()
	}), "in order", fn))
}

// emitter emits rows under one key.
type emitter[K, Out any] struct {
	context *stage.Context[K, Out]
	key     K
}

func (e *emitter[K, Out]) emit(row Out) {
	_ = e.context.Emit(e.key, row) // An error sticks to the task, and ends the rows that it is reading.
}

// Sessions cuts each key's rows, in the order of their times, wherever more than gap lies between two,
// and emits what fn makes of each piece: (K, many V) → many (K, Out). The rows stream, once.
func Sessions[K, V, Out any](b pipeline.Builder[K, V], at func(row V) time.Time, gap time.Duration, fn func(key K, rows iter.Seq[V]) Out) pipeline.Builder[K, Out] {
	type key = ordered[K, time.Time]
	return inKeyOrder(named(dependingOn(pipeline.AddReducer(withinKeys(b, at, nil), func() stage.Reducer[key, V, K, Out] {
		s := &session[key, V]{at: at, gap: gap}
		rows := s.rows
		return stage.ReduceFunc(func(c *stage.Context[K, Out], first key, values *stage.Values[key, V]) (err error) {
			s.values = (*operator.Values[key, V])(values)
			for s.advance(); s.hasRow && err == nil; {
				s.isOpen = true
				out := fn(first.Key, rows)
				for s.isOpen {
					s.advance()
				}
				err = c.Emit(first.Key, out)
			}
			return err
		})()
	}), gap), "sessions", fn))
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
		if s.advance(); !yield(row) {
			return
		}
	}
}
