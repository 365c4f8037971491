package job

import (
	"slices"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
)

// Flow is the way of rows from one stage to another.
type Flow struct {
	// From is an index into [Result.Stages].
	From int `json:"from"`
	// Way is "direct" within a task, "shuffle", "table" for a side that all tasks share, or "output" for a labelled one.
	// That into a join is "undecided" until the sides are measured.
	Way string `json:"way"`
}

func flowsInto(s *plan.Stage, p *plan.Plan, snapshot engine.Snapshot) (flows []Flow) {
	for side, in := range s.Inputs {
		flows = append(flows, Flow{in.ID, wayOf(s, side, snapshot.Joins[s.ID].Choice)})
	}
	route := slices.Index(p.Labelled, s)
	for id := 0; route >= 0 && id < len(snapshot.Stages); id++ {
		if snapshot.Stages[id].Routes>>route&1 != 0 {
			flows = append(flows, Flow{id, "output"})
		}
	}
	return flows
}

func wayOf(s *plan.Stage, side int, choice plan.Choice) string {
	switch {
	case s.Side != nil && side > 0, choice.Way == plan.Shared && side == choice.First:
		return "table"
	case s.Shuffle == nil || choice.Way.Streams() && side != choice.First:
		return "direct"
	case s.Join != nil && choice.Way != plan.Partitioned && choice.Way != plan.Windowed:
		return "undecided"
	}
	return "shuffle"
}
