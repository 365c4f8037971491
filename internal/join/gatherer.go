package join

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// gatherer makes batches of pairs that come one at a time, as a user's stage emits them.
// A batch waits for its cache misses together, where single pairs wait for each.
type gatherer struct {
	*decoder
	write func(b *batch.Batch) error
	// isFlat is set if a pair refers to nothing. Any other is copied by way of its encoding.
	isFlat  bool
	encoded []byte
}

func newGatherer(spec *Spec, step *task.Step, side int, write func(b *batch.Batch) error) *gatherer {
	isFlat := schema.IsPointerFree(spec.Key.Shape.Go) && schema.IsPointerFree(spec.Values[side].Go)
	return &gatherer{decoder: newDecoder(spec, step, side), write: write, isFlat: isFlat}
}

func (g *gatherer) add(key, value schema.Ref) error {
	if g.isFlat {
		row := int32(g.count)
		copy(schema.Vector[byte](g.Keys.At(row), int(g.Keys.Stride)), schema.Vector[byte](key, int(g.Keys.Stride)))
		copy(schema.Vector[byte](g.Values.At(row), int(g.Values.Stride)), schema.Vector[byte](value, int(g.Values.Stride)))
		g.count++
	} else {
		g.encoded = g.spec.Key.Append(g.encoded[:0], key)
		keyLen := len(g.encoded)
		g.encoded = codec.AppendValue(g.spec.Values[g.side], append(g.encoded, mayMatch), value)
		g.decoder.add([]shuffle.Record{{Key: g.encoded[:keyLen], Value: g.encoded[keyLen:]}}, true)
	}
	if !g.isFull() {
		return nil
	}
	return g.send()
}

// send writes what has gathered. The source has moved on, so an error names the key. g may be nil.
func (g *gatherer) send() error {
	if g == nil || g.count == 0 {
		return nil
	}
	t := g.step.Task
	place, locate, line := t.Place, t.Locate, t.Line
	t.Locate, t.Line = g.locate, nil
	err := g.flush(func(b *batch.Batch, _ []int32) error { return g.step.Fail(g.write(b)) })
	t.Place, t.Locate, t.Line = place, locate, line
	return err
}
