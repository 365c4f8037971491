package shuffle

import (
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Fold makes one total of the values of equal keys, in their order.
type Fold struct {
	Merge codec.Merge
	// IsSum is set if Merge may carry.
	IsSum bool
	// Seldom keeps writers from sorting for the sake of Merge.
	Seldom bool
	// Total and Add are set if a total has another type than the values, and starts as its zero.
	// Add folds the selected values into their totals, which may repeat.
	Total reflect.Type
	Add   func(totals []schema.Ref, values batch.Vector, rows []int32)
	// mergeAll, if set, is Merge for a batch of values that are no records, and hold no pointer. It stores those of new keys.
	mergeAll func(totals []schema.Ref, isNew []bool, values batch.Vector, rows []int32)
}

const (
	// pendingRows is how many single pairs wait for the table together, unless their keys take pendingBytes.
	pendingRows  = 256
	pendingBytes = 16 << 10
	// After this many pairs, a table that has hardly merged any gives up.
	trialPairs = 32 << 10
)

// folder merges pairs in a table, and writes them out when that is full.
type folder struct {
	*Spec
	step  *task.Step
	write func(key []byte, total schema.Ref) error
	// add is the Fold's, or nil where the values are totals already.
	add func(totals []schema.Ref, values batch.Vector, rows []int32)
	// table is nil once keys have turned out to repeat too rarely.
	table *hashtable.Table
	// isSure is set if they are known to repeat enough.
	isSure bool
	// seen counts the pairs since the table was empty, and drained the keys that it had then.
	seen, drained int
	// Totals lie in the table if they are flat, and else on the heap.
	flat *codec.Flat
	heap *heapTotals
	// mergesInPlace is set if a value can be merged straight into its slot.
	mergesInPlace bool

	// The batch. Values that hold no pointer can wait in pending.
	keys    hashtable.Keys
	input   *codec.Flat
	pending []uint64
	// takesWords is set if a value is one word, as a count is.
	takesWords bool
	totals     []schema.Ref
	isNew      []bool
	runs       keyRuns
	// spare is totals for the values that pass the table by.
	spare  batch.Vector
	spares int
}

// newFolder has no table if region is too small. With ofTotals it is given totals, whatever the Fold takes.
func newFolder(spec *Spec, step *task.Step, region []byte, expected int, ofTotals bool, write func([]byte, schema.Ref) error) *folder {
	f := &folder{Spec: spec, step: step, write: write, flat: codec.NewFlat(spec.Values[0], spec.Fold.Merge)}
	f.input = f.flat
	if spec.Fold.Add != nil && !ofTotals {
		f.add, f.input = spec.Fold.Add, codec.NewFlat(spec.Input, nil)
	}
	f.mergesInPlace = f.add == nil && f.flat != nil
	f.takesWords = f.input != nil && f.input.IsWord()
	if f.flat != nil {
		f.table = hashtable.In(region, f.flat.Words, expected)
	} else {
		f.table, f.heap = hashtable.In(region[:len(region)/2&^7], 1, expected), newHeapTotals(spec.Values[0], len(region)/4)
	}
	return f
}

// accept takes one pair.
func (f *folder) accept(key, value schema.Ref) error {
	f.keys.Add(f.Key, key)
	return f.push(value)
}

// push takes the value of the key that was added last.
func (f *folder) push(value schema.Ref) error {
	if f.input == nil {
		return f.fold(batch.Vector{First: value}, batch.Range(0, 1), false)
	}
	end := f.keys.Len() * f.input.Words
	if end > len(f.pending) {
		f.pending = append(f.pending, make([]uint64, max(end, 8))...)
	}
	f.input.Store(schema.RefOf(&f.pending[end-f.input.Words]), f.input.Base(value))
	if f.keys.Len() == pendingRows || f.keys.LongSize() > pendingBytes || 8*end > batch.Bytes {
		return f.flush()
	}
	return nil
}

// flush folds what is pending.
func (f *folder) flush() error {
	if f.keys.Len() == 0 {
		return nil
	}
	return f.fold(batch.Vector{First: schema.RefOf(&f.pending[0]), Stride: 8 * uintptr(f.input.Words)}, batch.Range(0, f.keys.Len()), true)
}

func (f *folder) acceptBatch(b *batch.Batch) error {
	if err := f.flush(); err != nil {
		return err
	}
	if f.add != nil && f.flat != nil && f.table != nil && f.runs.find(f.Key, b) && f.foldRuns(b) {
		return nil
	}
	f.keys.Set(f.Key, b.Keys, b.Rows)
	return f.fold(b.Values, b.Rows, false)
}

// fold moves the keys and their values into the table. The values are as codec.Flat stores them if areStored.
func (f *folder) fold(values batch.Vector, rows []int32, areStored bool) error {
	defer f.keys.Reset()
	if f.table != nil && (!f.table.Reserve(&f.keys) || f.heap.isFull()) {
		if err := f.drain(4*f.table.Len() <= 3*f.seen); err != nil {
			return err
		}
	}
	if f.table == nil || !f.table.Reserve(&f.keys) {
		return f.passBy(values, rows, areStored)
	}
	f.insert(len(rows))
	switch {
	case f.heap != nil:
		f.heap.fold(f, values, rows)
	case f.add != nil:
		f.add(f.totals, values, rows)
	case f.Fold.IsSum && f.takesWords && f.addWords(values, rows):
	case f.Fold.mergeAll != nil && f.Values[0].Schema == nil:
		f.Fold.mergeAll(f.totals, f.isNew, values, rows)
	default:
		if err := f.mergeFlat(values, rows, areStored); err != nil {
			return err
		}
	}
	if f.seen >= trialPairs && 32*(f.seen-f.table.Len()) < f.seen && !f.isSure {
		return f.drain(false)
	}
	return nil
}

// insert finds the totals of the keys, which stand for so many pairs.
func (f *folder) insert(pairs int) {
	f.totals, f.isNew = slices.Grow(f.totals[:0], pairs)[:pairs], slices.Grow(f.isNew[:0], pairs)[:pairs]
	before := f.table.Len()
	f.table.Insert(&f.keys, f.totals, f.isNew)
	f.step.Combined += int64(pairs - (f.table.Len() - before))
	f.seen += pairs
}

// addWords is mergeFlat for sums of one word, which start as zero. If a number is negative or near overflowing, it
// changes nothing and reports false.
func (f *folder) addWords(values batch.Vector, rows []int32) bool {
	totals := f.totals[:len(rows)]
	var bitsUsed uint64
	for i, row := range rows {
		total, n := schema.At[uint64](totals[i]), *batch.At[uint64](values, row)
		bitsUsed |= *total | n
		*total += n
	}
	if bitsUsed>>62 == 0 {
		return true
	}
	for i, row := range rows {
		*schema.At[uint64](totals[i]) -= *batch.At[uint64](values, row)
	}
	return false
}

func (f *folder) mergeFlat(values batch.Vector, rows []int32, areStored bool) error {
	for i, row := range rows {
		value := values.At(row)
		if !areStored {
			value = f.flat.Base(value)
		}
		if f.isNew[i] {
			f.flat.Store(f.totals[i], value)
		} else if f.flat.Merge(f.totals[i], value) != 0 {
			if err := f.writeApart(f.keys.Encoded(i), f.totals[i], value); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeApart takes back an addition that has carried. Later values may yet bring the sum within range, which the reducer will see.
func (f *folder) writeApart(key []byte, total, value schema.Ref) error {
	t := f.Values[0].Root
	t.SetUint(total, t.Uint(total)-t.Uint(value))
	f.step.Combined--
	return f.write(key, value)
}

// passBy writes each value as a total of its own.
func (f *folder) passBy(values batch.Vector, rows []int32, areStored bool) error {
	if f.add != nil {
		f.makeTotals(values, rows)
	}
	for i, row := range rows {
		total := values.At(row)
		if f.add != nil {
			total = f.totals[i]
		} else if areStored {
			total = f.flat.Load(total)
		}
		if err := f.write(f.keys.Encoded(i), total); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) makeTotals(values batch.Vector, rows []int32) {
	if len(rows) > f.spares {
		f.spare, f.spares = batch.NewVector(f.Fold.Total, len(rows)), len(rows)
	}
	f.totals = slices.Grow(f.totals[:0], len(rows))[:len(rows)]
	for i := range rows {
		f.totals[i] = f.spare.At(int32(i))
		f.Values[0].Root.Clear(f.totals[i])
	}
	f.add(f.totals, values, rows)
}

// drain writes every total out, and gives the table up unless it goes on.
func (f *folder) drain(goesOn bool) (err error) {
	if f.heap != nil { // In the order that they and their strings were made, they are read without a cache miss for each.
		err = f.table.EachByNumber(func(key []byte, number int) error { return f.write(key, f.heap.totals[number]) })
	} else {
		err = f.table.Each(func(key []byte, stored schema.Ref) error { return f.write(key, f.flat.Load(stored)) })
	}
	f.heap.reset()
	f.seen, f.drained = 0, f.table.Len()
	if goesOn || f.isSure {
		f.table.Reset()
	} else {
		f.table = nil
	}
	return err
}

// close writes all that is left.
func (f *folder) close() error {
	if err := f.flush(); err != nil || f.table == nil {
		return err
	}
	f.isSure = false
	return f.drain(false)
}
