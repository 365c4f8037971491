package jobview

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/job"
)

// graph lists the stages, one to a row, so that long names and a narrow screen leave room for the figures. Flows run down beside them.
type graph struct {
	Boxes []box
	Lines []line
}

type box struct {
	job.Stage
	// Row counts from 1, and tells stages of like names apart. Share is its percentage of all stages' time.
	Row, Hue, Share int
}

type line struct {
	Way      string
	From, To int
	// Reach is how far it stands off from the boxes, in pixels.
	Reach int
}

// hueOf turns by the golden angle, so that no colour repeats.
func hueOf(stage int) int { return (210 + stage*137) % 360 }

// newGraph puts each line in the nearest lane that is free, the short ones first.
func newGraph(r *job.Result) (g graph) {
	const laneWidth = 10
	all := max(1, lo.SumBy(r.Stages, func(s job.Stage) time.Duration { return s.Time }))
	for i, s := range r.Stages {
		g.Boxes = append(g.Boxes, box{s, i + 1, hueOf(i), int(100 * s.Time / all)})
		for _, flow := range s.Flows {
			g.Lines = append(g.Lines, line{Way: flow.Way, From: flow.From + 1, To: i + 1})
		}
	}
	slices.SortStableFunc(g.Lines, func(a, b line) int { return cmp.Compare(a.To-a.From, b.To-b.From) })
	for i := range g.Lines {
		l := &g.Lines[i]
		isInTheWay := func(other line) bool { return other.Reach == l.Reach && other.From < l.To && l.From < other.To }
		l.Reach = laneWidth
		for slices.ContainsFunc(g.Lines[:i], isInTheWay) {
			l.Reach += laneWidth
		}
	}
	return g
}

// Sizes in the timeline, in the units of page.html's view box.
const timelineWidth, laneHeight = 1000, 18

type timeline struct {
	Height int
	Bars   []bar
	Legend []bar
}

type bar struct {
	job.Attempt
	Name        string
	Row, Hue, Y int
	X, Width    float64
}

// newTimeline puts each attempt in the first lane that is free.
func newTimeline(r *job.Result) (t timeline) {
	var freeFrom []time.Duration
	scale := timelineWidth / float64(max(1, r.Elapsed))
	for _, a := range r.Attempts {
		lane := slices.IndexFunc(freeFrom, func(free time.Duration) bool { return free <= a.Start })
		if lane < 0 {
			lane, freeFrom = len(freeFrom), append(freeFrom, 0)
		}
		freeFrom[lane] = a.Start + a.Elapsed
		t.Bars = append(t.Bars, bar{
			Attempt: a, Name: r.Stages[a.Stage].Name, Row: a.Stage + 1, Hue: hueOf(a.Stage),
			Y: lane * laneHeight, X: float64(a.Start) * scale, Width: max(1, float64(a.Elapsed)*scale),
		})
	}
	t.Height, t.Legend = len(freeFrom)*laneHeight, lo.UniqBy(t.Bars, func(b bar) int { return b.Stage })
	return t
}
