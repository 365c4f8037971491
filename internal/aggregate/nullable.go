package aggregate

import (
	"sync"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// present is room for the inputs of a batch that are not NULL, and their totals.
type present struct {
	totals, inputs [batch.Max]schema.Ref
	values         batch.Vector
}

// newRooms returns nil for a field whose inputs are too large to be worth gathering, or would keep their memory alive.
func newRooms(f *Field) *sync.Pool {
	const maxSize = 32
	if f.Type.Kind != schema.Nullable || f.Type.Elem != f.value || !f.value.PointerFree || f.value.Size > maxSize {
		return nil
	}
	value := f.value.Go
	return &sync.Pool{New: func() any { return &present{values: batch.NewVector(value, batch.Max)} }}
}

func (f *Field) addPassingNull(totals []schema.Ref, inputs batch.Vector, rows []int32) {
	const worthGathering = 8
	if f.rooms != nil && len(rows) >= worthGathering {
		f.addPresent(totals, inputs, rows)
		return
	}
	for i, row := range rows {
		if !f.Type.IsNull(inputs.At(row)) {
			_, input, _ := f.Type.Deref(inputs.At(row))
			f.countInput(totals[i], input)
			f.Add(totals[i:i+1], f.state, batch.Vector{First: input}, batch.Range(0, 1))
		}
	}
}

// addPresent gathers the inputs without a branch on which are NULL, and adds them in one call.
func (f *Field) addPresent(totals []schema.Ref, inputs batch.Vector, rows []int32) {
	room, n := f.rooms.Get().(*present), 0
	for i, row := range rows {
		input, isPresent := f.Type.Inner(inputs.At(row))
		room.totals[n%batch.Max], room.inputs[n%batch.Max] = totals[i], input
		n += batch.Count(isPresent)
	}
	for i, input := range room.inputs[:n] {
		if f.value.Size == 8 {
			*batch.Element[[8]byte](room.values, int32(i)) = *schema.At[[8]byte](input)
		} else {
			f.value.Copy(room.values.At(int32(i)), input)
		}
		f.countInput(room.totals[i], input)
	}
	f.Add(room.totals[:n], f.state, room.values, batch.Range(0, n))
	clear(room.totals[:len(rows)])
	clear(room.inputs[:len(rows)])
	f.rooms.Put(room)
}

// countInput seeds the state with the first.
func (f *Field) countInput(total, input schema.Ref) {
	count := schema.At[int64](total.Add(f.count))
	if f.IsSeeded && *count == 0 {
		f.value.Copy(total.Add(f.state), input)
	}
	*count++
}
