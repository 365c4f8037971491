package join

import (
	"cmp"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Rows sends a side's keys and values to a function, a batch at a time.
type Rows func(write func(*batch.Batch) error) error

// Bucket joins two sides that were partitioned alike when they were stored, with the right as the build side. It takes a PartitionNeed.
// The keys may have other types on the right, as long as rightKey encodes them alike.
func Bucket(spec *Spec, rightKey *codec.Key, step *task.Step, left, right Rows, emit Emit) error {
	t, ofRight := step.Task, &Spec{Key: rightKey, NullsMatch: spec.NullsMatch && !spec.Key.IsInteger()}
	buffer, s := t.Buffer(), new(scratch)
	stored := shuffle.NewSpool(t.NewStore(), buffer, t.Pages)
	var key, value []byte
	err := right(func(b *batch.Batch) error {
		for _, row := range ofRight.matchable(s.candidates(), b.Keys, b.Rows) {
			key = rightKey.Append(key[:0], b.Keys.At(row))
			value = codec.AppendValue(spec.Values[RightSide], append(value[:0], mayMatch), b.Values.At(row))
			if err := stored.Add(shuffle.Record{Key: key, Value: value}); err != nil {
				return err
			}
		}
		return nil
	})
	if err = cmp.Or(err, stored.Close(&step.Figures)); err != nil {
		return err
	}
	sides := matching{Spec: spec, step: step, build: RightSide, records: stored.Records(t, buffer), emit: emit}
	m, err := newMatcher(sides, s, newOutput(spec, step, LeftSide, emit))
	if err != nil {
		return err
	}
	if err := left(func(b *batch.Batch) error { return m.probe(b, spec.matchable(s.candidates(), b.Keys, b.Rows)) }); err != nil {
		return err
	}
	return m.finish(false)
}
