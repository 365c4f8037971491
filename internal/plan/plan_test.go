package plan_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func node(kind plan.Kind, inputs ...*plan.Node) *plan.Node {
	n := &plan.Node{Kind: kind, Inputs: inputs, Key: reflect.TypeFor[int](), Value: reflect.TypeFor[int]()}
	if kind == plan.Sink {
		n.Sink = task.Ignoring("sink", nil)
	}
	return n
}

func TestMappersAreFusedAndAShuffleEndsAPhase(t *testing.T) {
	shared := node(plan.Mapper, node(plan.Source))
	reduced := node(plan.Reducer, node(plan.Union, shared, node(plan.Source)))
	p := lo.Must(plan.Compile(&plan.Graph{Sinks: []*plan.Node{node(plan.Sink, reduced), node(plan.Sink, shared)}}, plan.Options{}))
	var phases []string
	schedule := plan.NewSchedule(p, nil)
	for phase := lo.Must(schedule.Next(true)); phase != nil; phase = lo.Must(schedule.Next(true)) {
		kinds := lo.Map(phase.Vertices, func(v *plan.Vertex, _ int) plan.Kind { return v.Stage.Node.Kind })
		phases = append(phases, fmt.Sprint(len(phase.After), kinds))
		schedule.End(phase, nil)
	}
	Equal(t, phases, []string{"0 [source mapper union reducer sink]", "0 [source union reducer]", "2 [reducer sink]"})
}

func TestEveryFaultIsListed(t *testing.T) {
	source := node(plan.Source)
	source.Source, source.Key = &task.Source{OneShot: true}, reflect.TypeFor[func()]()
	_, err := plan.Compile(&plan.Graph{Sinks: []*plan.Node{node(plan.Sink, node(plan.Reducer, source))}}, plan.Options{Retries: true})
	Fails(t, err, "2 faults", "cannot be read twice", "func() cannot be stored")
}
