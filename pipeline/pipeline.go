package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// ErrInvalid is wrapped by the error that lists a pipeline's faults.
var ErrInvalid = plan.ErrInvalid

// Pipeline is a whole job: chains that end in sinks, and what their stages use.
// It is an immutable value that can run many times, also at the same time.
type Pipeline opaque.Box[*plan.Graph]

func (p Pipeline) change(edit func(g *plan.Graph) error) Pipeline {
	g := lo.FromPtr(opaque.Open(p))
	if err := edit(&g); err != nil {
		g.Faults = slices.Concat(g.Faults, plan.FaultHere(err))
	}
	return Pipeline(opaque.Wrap(&g))
}

// Together makes one job of several branches. Builders that they share run
// once, and all of their outputs commit together.
func Together(branches ...Pipeline) Pipeline {
	return Pipeline{}.change(func(g *plan.Graph) (err error) {
		g.Settings = map[string]string{}
		for _, branch := range branches {
			b := lo.FromPtr(opaque.Open(branch))
			if len(b.Sinks) == 0 {
				err = errors.Join(err, errors.New("a branch is a zero value"))
			}
			g.Sinks, g.Routes, g.Resources = append(g.Sinks, b.Sinks...), append(g.Routes, b.Routes...), append(g.Resources, b.Resources...)
			g.Notes, g.Faults = append(g.Notes, b.Notes...), append(g.Faults, b.Faults...)
			for name, value := range b.Settings {
				if earlier, set := g.Settings[name]; set && earlier != value {
					err = errors.Join(err, fmt.Errorf("the branches give the setting %q different values", name))
				}
				g.Settings[name] = value
			}
			if g.SplitSize != 0 && b.SplitSize != 0 && g.SplitSize != b.SplitSize {
				err = errors.Join(err, errors.New("the branches have different split sizes"))
			}
			g.SplitSize, g.RunsCommands = max(g.SplitSize, b.SplitSize), g.RunsCommands || b.RunsCommands
		}
		g.Sinks, g.Resources = lo.Uniq(g.Sinks), lo.Uniq(g.Resources)
		g.Routes = lo.UniqBy(g.Routes, func(r plan.Route) plan.Route { return plan.Route{Label: r.Label, Sink: r.Sink} })
		return err
	})
}

// Output sends the rows of a labelled output to a sink, as values with no key.
func (p Pipeline) Output(output stage.Labelled, sink Sink) Pipeline {
	return p.change(func(g *plan.Graph) error {
		if output == nil || output.Label() == "" {
			return errors.New("a labelled output has no label")
		}
		route := plan.Route{Label: task.LabelOf(output), Sink: opaque.Open(sink), Site: plan.Here()}
		g.Routes = append(slices.Clip(g.Routes), route)
		return task.CheckHandle(output, route.Label.Handle)
	})
}

// Resource is a side input, such as a [Lookup], that tasks can read only if
// their pipeline declared it with [Pipeline.Using]. Other types cannot implement it.
type Resource interface{ task.Declarable }

// Using declares resources. Each is opened once for the job, before any task runs.
func (p Pipeline) Using(resources ...Resource) Pipeline {
	return p.change(func(g *plan.Graph) error {
		for _, resource := range resources {
			if resource == nil || task.ResourceOf(resource) == nil {
				return errors.New("a resource is a zero value")
			} else if err := task.CheckHandle(resource, task.ResourceOf(resource).Handle); err != nil {
				return err
			}
			g.Resources = lo.Uniq(append(slices.Clip(g.Resources), task.ResourceOf(resource)))
		}
		return nil
	})
}

// Set gives a job setting a value, which stages read with [stage.Context.Setting].
// Values appear in the job's summary, so pass secrets to stages another way.
func (p Pipeline) Set(name, value string) Pipeline {
	return p.change(func(g *plan.Graph) error {
		settings := map[string]string{}
		maps.Copy(settings, g.Settings)
		settings[name], g.Settings = value, settings
		return nil
	})
}

// SplitSize sets about how many bytes of input each map task reads. The default
// is 16 MiB. Slices and iterators count 64 bytes for a row.
func (p Pipeline) SplitSize(bytes int64) Pipeline {
	return p.change(func(g *plan.Graph) error {
		g.SplitSize = bytes
		if bytes < 1 {
			return fmt.Errorf("the split size is %d, and must be at least 1", bytes)
		}
		return nil
	})
}

// Explain returns the plan as text for people, or an error that lists every fault.
func (p Pipeline) Explain() (string, error) {
	compiled, err := engine.Compile(context.Background(), opaque.Open(p), engine.Config{})
	if err != nil {
		return "", err
	}
	return sqlplan.Explain(compiled, nil), nil
}
