// Package pipelinetest checks mappers, reducers and pipelines on slices.
//
// Each check runs three times: as it is, with every shuffle spilled in small
// pieces, and with the combiners off. So it catches code that depends on either.
// It returns "" if all is well, and else a go-cmp diff or the job's error.
package pipelinetest

import (
	"context"
	"errors"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// Diff runs a pipeline whose sinks are made by [Want].
func Diff(ctx context.Context, p pipeline.Pipeline, options ...job.Option) string {
	if g := opaque.Open(p); g != nil && !hasWant(g) {
		return "nothing is checked: no sink of the pipeline is made by Want"
	}
	for _, run := range []struct {
		prefix    string
		configure func(*runmode.Options)
	}{
		{"", nil},
		{"with spills forced: ", func(c *runmode.Options) { c.ForceSpills = true }},
		{"with the combiners off: ", func(c *runmode.Options) { c.NoCombiners = true }},
	} {
		_, err := job.Run(ctx, p, append(slices.Clip(options), job.Option(opaque.Wrap(run.configure)))...)
		if differs := new(mismatch); errors.As(err, &differs) {
			err = differs
		}
		if err != nil {
			return run.prefix + err.Error()
		}
	}
	return ""
}

const wantName = "wanted rows"

func hasWant(g *plan.Graph) bool {
	isWant := func(sink *task.Sink) bool { return sink != nil && sink.Name == wantName }
	return slices.ContainsFunc(g.Sinks, func(node *plan.Node) bool { return isWant(node.Sink) }) ||
		slices.ContainsFunc(g.Routes, func(route plan.Route) bool { return isWant(route.Sink) })
}

// DiffMapper runs a mapper on pairs. Records that it emits have the schemas of the first that is wanted.
func DiffMapper[K, V, OutK, OutV any](
	ctx context.Context, newMapper func() stage.Mapper[K, V, OutK, OutV],
	in []pipeline.Pair[K, V], want []pipeline.Pair[OutK, OutV], options ...cmp.Option,
) string {
	return Diff(ctx, withSchemas(pipeline.AddMapper(Pairs(in), newMapper), want).To(Want(want, options...)))
}

// DiffReducer sorts pairs, groups them by their whole key, and runs a reducer on them in one task.
func DiffReducer[K, V, OutK, OutV any](
	ctx context.Context, newReducer func() stage.Reducer[K, V, OutK, OutV],
	in []pipeline.Pair[K, V], want []pipeline.Pair[OutK, OutV], options ...cmp.Option,
) string {
	return Diff(ctx, withSchemas(pipeline.AddReducer(Pairs(in).Reducers(1), newReducer), want).To(Want(want, options...)))
}

// Pairs starts a chain with these pairs. Records have the schemas of the first.
func Pairs[K, V any](pairs []pipeline.Pair[K, V]) pipeline.Builder[K, V] {
	unpack := stage.MapFunc(func(c *stage.Context[K, V], _ int64, pair pipeline.Pair[K, V]) error {
		return c.Emit(pair.Key, pair.Value)
	})
	return withSchemas(pipeline.AddMapper(pipeline.From(pipeline.Slice(pairs)), unpack).Named("pairs"), pairs)
}

func withSchemas[K, V any](b pipeline.Builder[K, V], samples []pipeline.Pair[K, V]) pipeline.Builder[K, V] {
	if len(samples) == 0 {
		return b
	}
	if key, ok := any(samples[0].Key).(record.Record); ok {
		b = b.KeySchema(key.Schema().String())
	}
	if value, ok := any(samples[0].Value).(record.Record); ok {
		b = b.ValueSchema(value.Schema().String())
	}
	return b
}

// Want is a sink that expects these rows, in task order. T is as for [pipeline.Into].
// To ignore the order, pass [cmpopts.SortSlices].
func Want[T any](rows []T, options ...cmp.Option) pipeline.Sink {
	into := func(got *[]T, pairs task.Pairs) (task.Binding, error) {
		return opaque.Open(pipeline.Into(got)).Bind(pairs)
	}
	sink := &task.Sink{Name: wantName, Bind: func(pairs task.Pairs) (task.Binding, error) {
		got := new([]T) // Each run binds anew.
		binding, err := into(got, pairs)
		return task.Binding{Open: func(job *task.Job) (task.Destination, error) {
			collected, err := binding.Open(job)
			return comparing{collected, collected.(task.Transactional), func() string {
				return cmp.Diff(rows, *got, append(slices.Clip(options), cmpopts.EquateEmpty())...)
			}}, err
		}}, err
	}}
	if len(rows) > 0 {
		if row, ok := any(rows[0]).(record.Record); ok {
			sink.Schema = opaque.Open(row.Schema())
		}
	}
	return pipeline.Sink(opaque.Wrap(sink))
}

type comparing struct {
	task.Destination
	task.Transactional
	diff func() string
}

func (c comparing) Prepare(ctx context.Context) error {
	if err := c.Commit(ctx); err != nil {
		return err
	}
	if diff := c.diff(); diff != "" {
		return &mismatch{diff}
	}
	return nil
}

type mismatch struct{ diff string }

func (m *mismatch) Error() string { return "the rows differ (-want +got):\n" + m.diff }
