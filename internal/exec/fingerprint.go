package exec

import (
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Fingerprint tells apart two runs of a task whose user code behaved differently. Unlike the task's blocks, it does not
// depend on the budget.
type Fingerprint struct {
	// Rows counts all that left the task, and Hash is of a sample of them.
	Rows int64
	Hash uint64
}

// Each output's first rows all count, and then one in so many. That keeps a checkpoint's cost within noise.
const (
	firstSampledRows = 4 << 10
	rowSampling      = 61
)

// effects appends what user code makes of a pair once it has left the stages.
type effects = func(dst []byte, key, value schema.Ref) []byte

// fingerprinter stands before one of a task's outputs.
type fingerprinter struct {
	Fingerprint
	task *task.Task
	// next is nil if nothing is written.
	next       task.Consumer
	key, value *schema.Shape
	effects    effects
	encoded    []byte
}

func (c *chain) fingerprinted(next task.Consumer, key, value *schema.Shape, more effects) task.Consumer {
	if !c.Fingerprints && !c.IsTrial {
		return next
	}
	f := &fingerprinter{task: c.task, next: next}
	if c.Fingerprints {
		f.key, f.value, f.effects = key, value, more
	}
	c.fingerprints = append(c.fingerprints, f)
	return f
}

func (f *fingerprinter) add(key, value schema.Ref) {
	f.Rows++
	if f.value == nil || f.Rows > firstSampledRows && f.Rows%rowSampling != 0 {
		return
	}
	f.encoded = codec.AppendValue(f.value, codec.AppendValue(f.key, f.encoded[:0], key), value)
	if f.effects != nil {
		f.encoded = f.effects(f.encoded, key, value)
	}
	f.Hash = xxh3.HashSeed(f.encoded, f.Hash)
}

// Accept lets the output go first, since that says best what is wrong with a value.
func (f *fingerprinter) Accept(key, value schema.Ref) error {
	if f.next != nil {
		if err := f.next.Accept(key, value); err != nil {
			return err
		}
	}
	f.add(key, value)
	return nil
}

func (f *fingerprinter) AcceptBatch(b *batch.Batch) error {
	if f.next != nil {
		if err := f.task.Deliver(f.next, b); err != nil {
			return err
		}
	}
	for _, row := range b.Rows {
		f.add(b.Keys.At(row), b.Values.At(row))
	}
	return nil
}

func (c *chain) fingerprint() (whole Fingerprint) {
	for _, f := range c.fingerprints {
		whole.Rows += f.Rows
		whole.Hash = xxh3.HashSeed(fmt.Append(nil, f.Fingerprint), whole.Hash)
	}
	return whole
}

// shuffleEffects returns what tries a user's partitioner and combiner on a pair, or nil if the shuffle has none.
func (c *chain) shuffleEffects(s *plan.Stage, from *task.Step) effects {
	spec := &s.Stored().Spec
	merges := spec.Fold != nil && s.Node.Op == "" && !spec.Fold.IsSum
	if !c.Fingerprints || spec.Custom == nil && !spec.HasCombiner && !merges {
		return nil
	}
	var combiner shuffle.Combiner
	if spec.HasCombiner {
		combiner = c.newCombiner(s, from)
	}
	shape, partitions := spec.Values[0], c.phase.Shuffles[s.ID].Partitions
	total, next := schema.New(shape.Go), schema.New(shape.Go)
	return func(dst []byte, key, value schema.Ref) []byte {
		if spec.Custom != nil {
			dst = strconv.AppendInt(dst, int64(spec.Custom(key, value, partitions)), 10)
		}
		if !merges && combiner == nil {
			return dst
		}
		r := shuffle.Record{Key: spec.Key.Append(nil, key), Value: codec.AppendValue(shape, nil, value)}
		keep := func(_ []byte, value schema.Ref) error {
			dst = codec.AppendValue(shape, dst, value)
			return nil
		}
		if combiner != nil {
			_ = combiner(shuffle.NewGroups(&task.Step{Task: c.task, Stage: from.Stage}, spec, nil, shuffle.StreamOf(r)), keep) // It sticks.
			return dst
		}
		codec.DecodeValue(shape, r.Value, total, &c.task.Arena)
		codec.DecodeValue(shape, r.Value, next, &c.task.Arena)
		_ = Protect(func() error { // It need not be able to merge a value with itself.
			spec.Fold.Merge(total, next)
			return keep(nil, total)
		})
		return dst
	}
}
