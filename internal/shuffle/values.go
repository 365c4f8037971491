package shuffle

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// This is how Groups decodes and merges its records' values.

// DecodeAhead decodes the values of the batch that has just begun, each to its place.
func (g *Groups) DecodeAhead(values batch.Vector) {
	shape, arena := g.Values[0], &g.step.Task.Arena
	for i := range g.batch {
		codec.DecodeValue(shape, g.batch[i].Value, values.At(int32(i)), arena)
	}
}

// NextValue decodes the group's next value into value. With a Fold it
// merges in all that have the same key, using spare.
func (g *Groups) NextValue(value, spare schema.Ref) bool {
	encoded, ok := g.Next()
	return ok && g.Decode(encoded, value, spare)
}

// Decode is the part of NextValue that follows Next.
func (g *Groups) Decode(encoded []byte, value, spare schema.Ref) bool {
	t, shape := g.step.Task, g.Values[0]
	codec.DecodeValue(shape, encoded, value, &t.Arena)
	g.ValueSize = len(encoded)
	if g.Fold == nil {
		return true
	}
	carry, checkAt := 0, g.growthStep
	for r := g.peek(); r != nil && string(r.Key) == string(g.EncodedKey()); r = g.peek() {
		if t.Poll() != nil {
			return false
		}
		g.take()
		g.step.Combined++
		codec.DecodeValue(shape, r.Value, spare, &t.Arena)
		carry += g.Fold.Merge(value, spare)
		if g.ValueSize += len(r.Value); g.ValueSize > checkAt {
			checkAt = g.ValueSize + g.growthStep
			g.checkGrowth(value)
		}
	}
	if carry != 0 {
		_ = g.step.Fail(codec.SumOverflow("value", shape.Go))
	}
	if g.group == nil {
		g.enough = ended
	}
	return t.Err() == nil
}

// checkGrowth holds a total to the limit of a record, as it can grow with each value.
func (g *Groups) checkGrowth(total schema.Ref) {
	if g.measure == nil {
		g.measure = codec.NewMeasure(g.Values[0].Go)
	}
	if size := g.measure(total); size > g.growthStep {
		_ = g.step.Fail(g.step.Task.AllowRecord(size)) // It sticks to the task.
	}
}
