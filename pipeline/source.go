package pipeline

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Source is an immutable description of an input with rows of type T. Packages
// files and table have sources, as do [Slice], [Seq] and [NewSource].
type Source[T any] opaque.Box[*task.Source]

// Slice reads rows, which must not change while a job runs. The schema of
// records is that of the first.
func Slice[T any](rows []T) Source[T] {
	source := &task.Source{Name: "slice", Row: reflect.TypeFor[T]()}
	if len(rows) > 0 {
		source.Schema = schema.ColumnsOf(&rows[0])
	}
	if len(rows) == 0 { // It has no split to restore.
		source.Restore = func(*task.Job, func(any) error) (task.Split, error) { return task.Split{}, errors.ErrUnsupported }
	}
	source.Open = func(job *task.Job) (splits []task.Split, _ error) {
		perSplit := task.RowsPerSplit(job.SplitSize)
		for chunk := range slices.Chunk(rows, int(perSplit)) {
			first := int64(len(splits)) * perSplit
			read := func(step *task.Step) error { return sendSlice(step, chunk, first) }
			splits = append(splits, task.Split{Size: task.SizeOfRows(len(chunk)), Read: read})
		}
		return splits, nil
	}
	return Source[T](opaque.Wrap(source))
}

// sendSlice sends rows, numbered from first. Those that refer to no changeable memory go where they lie.
func sendSlice[T any](step *task.Step, rows []T, first int64) error {
	step.Task.Expect(int64(len(rows)), task.SizeOfRows(len(rows)))
	uncounted := &task.Step{Task: step.Task, Stage: step.Stage, Index: step.Index}
	send := operator.OnRows[int64, T](func(*task.Step) operator.Process { return step.SendBatch })(uncounted, true).Map
	positions := make([]int64, min(len(rows), batch.Max))
	for chunk := range slices.Chunk(rows, batch.Max) {
		for i := range chunk {
			positions[i] = first + int64(i)
		}
		first += int64(len(chunk))
		b := batch.Batch{
			Keys:   batch.VectorOf(positions),
			Values: batch.VectorOf(chunk),
			Rows:   batch.Range(0, len(chunk)),
			Places: positions,
		}
		if err := step.Task.Deliver(send, &b); err != nil {
			return err
		}
	}
	return nil
}

// rowSender returns a function that sends a copy of each row, numbered from 0.
func rowSender[T any](step *task.Step, copier operator.Copier[int64, T]) func(T) error {
	position, slot := int64(-1), new(T)
	return func(row T) error {
		position++
		*slot = row
		key, value := copier.Copy(&position, slot, &step.Task.Arena)
		return task.Send(step, key, value)
	}
}

// Seq reads an iterator, ranging over it once for each run. Rows are copied as
// they come, so T must be a type that a shuffle could hold as a value. Declare
// the schema of records with [Builder.ValueSchema].
func Seq[T any](rows iter.Seq[T]) Source[T] {
	if rows == nil {
		return SeqErr[T](nil)
	}
	return SeqErr(func(yield func(T, error) bool) { rows(func(row T) bool { return yield(row, nil) }) })
}

// SeqErr is [Seq] for an iterator that can fail. Its first error fails the job.
func SeqErr[T any](rows iter.Seq2[T, error]) Source[T] {
	source := &task.Source{Name: "iterator", Row: reflect.TypeFor[T]()}
	if rows == nil {
		source.Fault = errors.New("the iterator is nil")
	}
	source.Stream = func(_ context.Context, to task.Consumer) error {
		slot := new(T)
		for row, err := range rows {
			*slot = row
			if err == nil {
				err = task.GiveValue(to, slot)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return Source[T](opaque.Wrap(source))
}

// Split is the part of a source that one map task reads.
type Split[T any] struct {
	// Name is what [stage.Input.Name] returns.
	Name string
	// Size estimates the rows' bytes, from which the default number of reducers
	// follows. Zero counts as enough for one reducer.
	Size int64
	// Version, if set, promises the same rows whenever it and Name are the same, so that a checkpoint can keep what is made of them.
	Version string
	// Read passes each row to emit and may reuse it afterwards. It must stop when
	// emit returns an error or ctx ends. The splits are read at the same time.
	Read func(ctx context.Context, emit func(row T) error) error
}

// NewSource returns a source of your own, such as a database table. Each run
// calls plan once, before any task starts. On a cluster each task calls it again.
func NewSource[T any](name string, plan func(ctx context.Context) ([]Split[T], error)) Source[T] {
	source := &task.Source{Name: name, Row: reflect.TypeFor[T](), OneShot: true}
	if plan == nil {
		source.Fault = errors.New("the source's function is nil")
	}
	prototype := operator.NewCopier[int64, T]()
	source.Open = func(job *task.Job) ([]task.Split, error) {
		splits, err := plan(job.Context)
		return lo.Map(splits, func(split Split[T], i int) task.Split {
			return task.Split{
				Size: cmp.Or(split.Size, task.BytesPerReducer), Input: task.Input{Name: split.Name},
				Descriptor: splitDescriptor{i, len(splits), split.Name, split.Version}, Versioned: split.Version != "",
				Read: func(step *task.Step) error { return split.Read(step.Task.Context, rowSender(step, prototype)) },
			}
		}), err
	}
	source.Restore = func(job *task.Job, decode func(any) error) (task.Split, error) {
		var descriptor splitDescriptor
		splits, err := source.Open(job)
		if err = cmp.Or(err, decode(&descriptor)); err != nil {
			return task.Split{}, err
		} else if len(splits) != descriptor.Of || splits[descriptor.Index].Descriptor != descriptor {
			return task.Split{}, errors.New("the source has other splits here than where the job began")
		}
		return splits[descriptor.Index], nil
	}
	return Source[T](opaque.Wrap(source))
}

type splitDescriptor struct {
	Index, Of     int
	Name, Version string
}

// Replayable promises that reading a split of a [NewSource] again gives the same
// rows, which a job with retries needs. Every other source is replayable already.
func (s Source[T]) Replayable() Source[T] {
	if opaque.Open(s) == nil {
		return s
	}
	source := *opaque.Open(s)
	source.OneShot = false
	return Source[T](opaque.Wrap(&source))
}
