package operator

import (
	"cmp"
	"encoding/binary"
	"reflect"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// SortedField is a field that needs its distinct inputs. Its shuffle counts the rows of each pair of a key and an input.
type SortedField[K, V, A any] struct {
	*aggregate.Field
	whole  aggregate.Whole[V, A]
	number int
	// Pair is a struct of a K and, at inputAt, an input that is not NULL.
	Pair    reflect.Type
	inputAt uintptr
	// nullable is the input's type as it is given.
	nullable *schema.Type
}

// NewSortedField takes the number of one of the whole fields.
func NewSortedField[K, V, A any](whole aggregate.Whole[V, A], number int) *SortedField[K, V, A] {
	f := &SortedField[K, V, A]{Field: &whole.Fields[number], whole: whole, number: number, nullable: whole.Fields[number].Key.Shape.Root}
	key, input := reflect.TypeFor[K](), f.nullable.NonNull().Go
	f.Pair = reflect.StructOf([]reflect.StructField{{Name: "Key", Type: key}, {Name: "Input", Type: input}})
	f.inputAt = f.Pair.Field(1).Offset
	return f
}

// Feed returns the factory of what sends each row's pair to the shuffle.
func (f *SortedField[K, V, A]) Feed() Factory { return OnRows[K, V](f.newPairing) }

// Reducer returns the factory of what emits each key's part. With byPair, each pair of a distinct count is a group of its own.
func (f *SortedField[K, V, A]) Reducer(byPair bool) Factory {
	reduce := f.choose
	if byPair {
		reduce = f.countPairs
	} else if f.CountsDistinct {
		reduce = f.countDistinct
	}
	return func(step *task.Step, _ bool) Operator {
		return Operator{Reduce: func(groups *shuffle.Groups) error { return reduce(step, groups) }}
	}
}

// newPairing returns what sends on the pair of each row whose input is not NULL.
func (f *SortedField[K, V, A]) newPairing(step *task.Step) Process {
	out, inputOf := newPairBatch(step, f.Pair, f.nullable.NonNull()), f.whole.InputOf(f.number)
	return func(b *batch.Batch) error {
		for _, row := range b.Rows {
			if !task.Visit[V](step.Task, b.Places[row]) {
				return step.Task.Err()
			}
			given := inputOf(batch.At[V](b.Values, row))
			if f.nullable.IsNull(given) {
				continue
			}
			_, input, _ := f.nullable.Deref(given)
			*batch.At[K](out.Keys, out.count) = *batch.At[K](b.Keys, row)
			if err := out.add(input, b.Places[row]); err != nil {
				return err
			}
		}
		return out.send()
	}
}

// eachKey emits the field that compute stores for each group, which it reads. It is given the group's first pair,
// and returns the encoded size of its result.
func (f *SortedField[K, V, A]) eachKey(step *task.Step, groups *shuffle.Groups, compute func(pair, result schema.Ref) int) error {
	out, pair := NewGatherer[K, aggregate.Part[A]](step, nil), schema.New(f.Pair)
	for groups.NextGroup() {
		groups.DecodeKey(pair)
		key, part := out.Next()
		*key, *part = *schema.At[K](pair), aggregate.Part[A]{Ready: 1 << f.number}
		size := compute(pair, schema.RefOf(&part.Value).Add(f.Offset))
		if err := groups.Err(); err != nil {
			return err
		} else if err := out.Add(len(groups.EncodedKey()) + size); err != nil {
			return err
		}
	}
	if err := groups.Err(); err != nil {
		return err
	}
	return out.Flush()
}

func (f *SortedField[K, V, A]) countDistinct(step *task.Step, groups *shuffle.Groups) error {
	rows, spare := schema.RefOf(new(int64)), schema.RefOf(new(int64))
	return f.eachKey(step, groups, func(_, result schema.Ref) int {
		for groups.NextValue(rows, spare) {
			*schema.At[int64](result)++
		}
		return 0
	})
}

// countPairs is countDistinct for a part of the one group of all rows, where each pair comes as a group.
func (f *SortedField[K, V, A]) countPairs(step *task.Step, groups *shuffle.Groups) error {
	part := &aggregate.Part[A]{Ready: 1 << f.number}
	for groups.NextGroup() {
		*schema.At[int64](schema.RefOf(&part.Value).Add(f.Offset))++
	}
	if err := groups.Err(); err != nil {
		return err
	}
	return step.Send(schema.RefOf(new(K)), schema.RefOf(part))
}

// choose holds each group, since the sum of its rows must be known before they are gone through.
func (f *SortedField[K, V, A]) choose(step *task.Step, groups *shuffle.Groups) error {
	held, arena := &heldInputs{Held: shuffle.NewHeld(step), step: step}, &step.Task.Arena
	var key []byte
	return f.eachKey(step, groups, func(pair, result schema.Ref) int {
		key = append(key[:0], groups.Key.Prefix(groups.EncodedKey(), groups.Group.Reach())...)
		total, err := held.fill(groups, len(key))
		if step.Fail(err) != nil { // It sticks to the task.
			return 0
		}
		key = append(key, f.Choose(total, held.all)...)
		if step.Task.Err() != nil {
			return 0
		}
		groups.Key.Decode(key, pair, arena)
		t, place := f.nullable.Fill(result, arena)
		t.Copy(place, pair.Add(f.inputAt))
		return len(key)
	})
}

// heldInputs has the distinct inputs of a group, each after its number of rows.
type heldInputs struct {
	*shuffle.Held
	step        *task.Step
	reader      shuffle.HeldReader
	stored      []byte
	rows, spare int64
}

// fill takes the current group, whose key has so many bytes.
func (h *heldInputs) fill(groups *shuffle.Groups, keySize int) (total int64, err error) {
	h.Reset()
	for err == nil && groups.NextValue(schema.RefOf(&h.rows), schema.RefOf(&h.spare)) {
		h.stored = append(binary.AppendUvarint(h.stored[:0], uint64(h.rows)), groups.EncodedKey()[keySize:]...)
		total, err = total+h.rows, h.Add(h.stored)
	}
	return total, cmp.Or(err, groups.Err())
}

// all ends early if the task fails.
func (h *heldInputs) all(yield func(input []byte, rows int64) bool) {
	h.reader.Start(h.Held)
	for range h.Len() {
		stored, err := h.reader.Next()
		if h.step.Fail(cmp.Or(err, h.step.Task.Poll())) != nil {
			return
		}
		if rows, n := binary.Uvarint(stored); !yield(stored[n:], int64(rows)) {
			return
		}
	}
}
