package operator

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/task"
)

// callEach stores what fn makes of each selected value in the same row of made.
func callEach[V, Out any](t *task.Task, b *batch.Batch, fn func(V) Out, made batch.Vector) error {
	for rows := b.Rows; len(rows) > 0; rows = rows[1:] {
		if len(rows) > 4 {
			rows = callInFours(t, b, rows, fn, made)
		}
		if !task.Visit[V](t, b.Places[rows[0]]) {
			return t.Err()
		}
		*batch.Element[Out](made, rows[0]) = fn(*batch.At[V](b.Values, rows[0]))
	}
	return nil
}

// callInFours stops when the task is poked, and returns the rows that are left, of which there are some.
//
// Go copies an argument to the stack before it passes it, and loading a copy that is so new stalls. So four are copied first,
// which saves a third. The task's place is noted only at the end, which may be a panic.
//
//go:noinline
func callInFours[V, Out any](t *task.Task, b *batch.Batch, rows []int32, fn func(V) Out, made batch.Vector) []int32 {
	current := rows[0]
	defer func() { t.Place = b.Places[current] }()
	for ; len(rows) > 4 && !task.IsPoked[V](t); rows = rows[4:] {
		values, four := b.Values, (*[4]int32)(rows)
		first := *batch.At[V](values, four[0])
		second := *batch.At[V](values, four[1])
		third := *batch.At[V](values, four[2])
		fourth := *batch.At[V](values, four[3])
		current = four[0]
		*batch.Element[Out](made, current) = fn(first)
		if task.IsPoked[V](t) {
			return rows[1:]
		}
		current = four[1]
		*batch.Element[Out](made, current) = fn(second)
		if task.IsPoked[V](t) {
			return rows[2:]
		}
		current = four[2]
		*batch.Element[Out](made, current) = fn(third)
		if task.IsPoked[V](t) {
			return rows[3:]
		}
		current = four[3]
		*batch.Element[Out](made, current) = fn(fourth)
	}
	return rows
}
