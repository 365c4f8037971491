package pipelinetest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

// End stands in for one of a pipeline's sources or sinks.
type End opaque.Box[*end]

type end struct {
	name   string
	source *task.Source
	sink   *task.Sink
}

// Input gives rows to the source or lookup with this path, table or stage name.
func Input[T any](name string, rows []T) End {
	source := opaque.Open(pipeline.Slice(rows))
	if shape, err := schema.NewShape(source.Row, source.Schema, "value"); err == nil { // A checkpoint can then tell these rows from others.
		var encoded []byte
		for i := range rows {
			encoded = codec.Append(shape, encoded, &rows[i])
		}
		source.Versioned, source.Parameters = true, fmt.Sprint(len(rows), xxh3.Hash128(encoded))
	}
	return End(opaque.Wrap(&end{name: name, source: source}))
}

// Output sets *rows to those of the sink with this path, table or label. T is as for [pipeline.Into].
func Output[T any](name string, rows *[]T) End {
	return End(opaque.Wrap(&end{name: name, sink: opaque.Open(pipeline.Into(rows))}))
}

// InMemory returns a pipeline with the same stages, for [job.Run], that reads and writes the given
// rows. Its other sources stay, and its other sinks write nothing. An End that fits nothing is a fault of the plan.
func InMemory(p pipeline.Pipeline, ends ...End) pipeline.Pipeline {
	g := lo.FromPtr(opaque.Open(p))
	r := &rewiring{
		ends:   lo.Compact(lo.Map(ends, func(e End, _ int) *end { return opaque.Open(e) })),
		used:   map[*end]bool{},
		copies: map[*plan.Node]*plan.Node{},
		names:  map[bool][]string{},
	}
	g.Sinks = lo.Map(g.Sinks, func(node *plan.Node, _ int) *plan.Node { return r.copy(node) })
	g.Routes = lo.Map(g.Routes, func(route plan.Route, _ int) plan.Route {
		route.Sink = r.sink(route.Sink, route.Label.Name)
		return route
	})
	g.Resources = lo.Map(g.Resources, func(original *task.Resource, _ int) *task.Resource {
		resource := *original
		resource.Original, resource.Source = cmp.Or(original.Original, original), r.source(original.Source, original.Name)
		if resource.Source != nil {
			resource.Fault = cmp.Or(resource.Fault, resource.Source.Fault)
		}
		return &resource
	})
	for _, e := range r.ends {
		if !r.used[e] {
			err := fmt.Errorf("it has no %s %q, among %q",
				lo.Ternary(e.sink == nil, "input", "output"), e.name, lo.Uniq(r.names[e.sink != nil]))
			g.Faults = append(slices.Clip(g.Faults), plan.Fault{Site: plan.Here(), Err: err})
		}
	}
	return pipeline.Pipeline(opaque.Wrap(&g))
}

type rewiring struct {
	ends   []*end
	used   map[*end]bool
	copies map[*plan.Node]*plan.Node
	// names has those of the sinks under true, and of the sources.
	names map[bool][]string
}

func (r *rewiring) copy(original *plan.Node) *plan.Node {
	if r.copies[original] != nil {
		return r.copies[original]
	}
	node := *original
	r.copies[original] = &node
	node.Inputs = lo.Map(node.Inputs, func(input *plan.Node, _ int) *plan.Node { return r.copy(input) })
	node.Branches = lo.Map(node.Branches, func(sink *plan.Node, _ int) *plan.Node { return r.copy(sink) })
	node.Source, node.Sink = r.source(node.Source, node.Name), r.sink(node.Sink, node.Name)
	return &node
}

func (r *rewiring) find(isSink bool, names ...string) *end {
	for _, name := range names {
		r.names[isSink] = append(r.names[isSink], name)
		for _, e := range r.ends {
			if _, rest, _ := strings.Cut(name, " "); (e.sink != nil) == isSink &&
				slices.Contains([]string{name, rest, strings.TrimPrefix(rest, "table ")}, e.name) {
				r.used[e] = true
				return e
			}
		}
	}
	return nil
}

func (r *rewiring) source(original *task.Source, name string) *task.Source {
	if original == nil {
		return nil
	}
	e := r.find(false, name, original.Name)
	if e == nil {
		return original
	}
	source := *e.source
	source.Schema = cmp.Or(source.Schema, original.Schema)
	if source.Row != original.Row {
		source.Fault = fmt.Errorf("it reads rows of %s, and its Input has %s", original.Row, source.Row)
	}
	source.Fault = cmp.Or(source.Fault, original.Fault)
	return &source
}

func (r *rewiring) sink(original *task.Sink, name string) *task.Sink {
	if original == nil {
		return nil
	}
	sink := *task.Ignoring(original.Name, nil)
	if e := r.find(true, name, original.Name); e != nil {
		sink = *e.sink
	}
	bind := sink.Bind
	sink.Name, sink.Schema, sink.Fault = original.Name, original.Schema, cmp.Or(sink.Fault, original.Fault)
	sink.Bind = func(pairs task.Pairs) (task.Binding, error) {
		if _, err := original.Bind(pairs); err != nil { // What the real sink would refuse is still a fault.
			return task.Binding{}, err
		}
		return bind(pairs)
	}
	return &sink
}

// ErrInjected is the error of a task that [FailOnce] fails.
var ErrInjected = errors.New("the test failed this task")

// FailOnce fails the first attempt at a task of the named stage, after it has done all its work. Jobs that
// are given the same option have one failure between them, so a retry or a second run goes on.
func FailOnce(stage string, task int) job.Option {
	var failed atomic.Bool
	return job.Option(opaque.Wrap(func(c *runmode.Options) {
		c.Checks = append(c.Checks, func(p *plan.Plan) error {
			if names := lo.Map(p.Stages, func(s *plan.Stage, _ int) string { return s.Name }); !slices.Contains(names, stage) {
				return fmt.Errorf("there is no stage %q to fail, among %q", stage, names)
			}
			return nil
		})
		c.Verdicts = append(c.Verdicts, func(name string, index int) error {
			if name == stage && index == task && !failed.Swap(true) {
				return ErrInjected
			}
			return nil
		})
	}))
}
