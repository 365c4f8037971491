package shuffle

import (
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
)

// keyRuns finds the neighbours in a batch that have the same integer as their key, as the lines of an order do.
// Only the first of each run is then looked up.
type keyRuns struct {
	// firsts are rows, and numbers has the run of each selected row.
	firsts, numbers []int32
	integers        []int64
	// wait counts the batches until the next try, after one that did not pay.
	wait int
}

// find reports whether there are few enough runs.
func (r *keyRuns) find(key *codec.Key, b *batch.Batch) bool {
	const pause = 16
	r.wait--
	if r.wait >= 0 || !key.IsInteger() {
		return false
	}
	n := len(b.Rows)
	r.integers = slices.Grow(r.integers[:0], b.Len())[:b.Len()]
	firsts, numbers := slices.Grow(r.firsts[:0], n+1)[:n+1], slices.Grow(r.numbers[:0], n)[:n]
	integers := key.Integers(r.integers, b.Keys, b.Rows)
	previous, count := ^*batch.At[int64](integers, b.Rows[0]), 0
	for i, row := range b.Rows {
		current := *batch.At[int64](integers, row)
		firsts[count] = row
		count += batch.Count(current != previous)
		numbers[i], previous = int32(count-1), current
	}
	r.firsts, r.numbers = firsts[:count], numbers
	if 4*count > 3*n {
		r.wait = pause
	}
	return r.wait < 0
}

// foldRuns is fold for a batch whose runs have been found. It does nothing, and reports false, if the table has no room.
func (f *folder) foldRuns(b *batch.Batch) bool {
	defer f.keys.Reset()
	n := len(b.Rows)
	f.keys.Set(f.Key, b.Keys, f.runs.firsts)
	if !f.table.Reserve(&f.keys) {
		return false
	}
	f.insert(n)
	totals, numbers := f.totals[:n], f.runs.numbers[:n]
	for i := n - 1; i >= 0; i-- {
		totals[i] = totals[numbers[i]]
	}
	f.add(totals, b.Values, b.Rows)
	return true
}
