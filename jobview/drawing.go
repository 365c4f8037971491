package jobview

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/job"
)

// Sizes in the drawings, in pixels. page.html draws a box to match.
const (
	boxWidth, boxHeight = 144, 58
	columnStep, rowStep = boxWidth + 84, boxHeight + 22
	longestLabel        = 20

	timelineWidth, laneHeight = 1000, 18
	colours                   = 6
)

type graph struct {
	Width, Height int
	Boxes         []box
	Flows         []flow
}

type box struct {
	job.Stage
	X, Y, Done int
	Label      string
}

type flow struct {
	Path     string
	X, Y     int
	Records  int64
	Shuffled bool
}

// newGraph puts each stage in the column after its last input, and labelled outputs in the last.
func newGraph(r *job.Result) (g graph) {
	columns, rows := make([]int, len(r.Stages)), map[int]int{}
	for i, s := range r.Stages {
		row := 0
		for _, in := range s.Inputs {
			columns[i] = max(columns[i], columns[in]+1)
		}
		if len(s.Inputs) > 0 {
			row = g.Boxes[s.Inputs[0]].Y / rowStep
		} else if s.Kind == "sink" {
			columns[i] = slices.Max(columns)
		}
		row = max(row, rows[columns[i]])
		rows[columns[i]] = row + 1
		b := box{Stage: s, X: 1 + columns[i]*columnStep, Y: 1 + row*rowStep, Done: boxWidth * s.TasksDone / max(1, s.Tasks), Label: shortened(s.Name)}
		g.Boxes, g.Width, g.Height = append(g.Boxes, b), max(g.Width, b.X+boxWidth+1), max(g.Height, b.Y+boxHeight+1)
		for _, in := range s.Inputs {
			from := g.Boxes[in]
			x, y, middle := from.X+boxWidth, from.Y+boxHeight/2, b.X-(columnStep-boxWidth)/4
			g.Flows = append(g.Flows, flow{
				Path: fmt.Sprintf("M%d %dH%dV%dH%d", x, y, middle, b.Y+boxHeight/2, b.X), X: x + 4, Y: y - 6,
				Records: from.RecordsOut, Shuffled: s.Kind == "reducer" || s.Kind == "join",
			})
		}
	}
	return g
}

// shortened keeps both ends, since a path's end tells most.
func shortened(name string) string {
	if runes := []rune(name); len(runes) > longestLabel {
		return string(runes[:longestLabel/3]) + "…" + string(runes[len(runes)-longestLabel*2/3:])
	}
	return name
}

type timeline struct {
	Height int
	Bars   []bar
	Legend []bar
}

type bar struct {
	job.Attempt
	Name      string
	Colour, Y int
	X, Width  float64
}

// newTimeline puts each attempt in the first lane that is free.
func newTimeline(r *job.Result) (t timeline) {
	var freeFrom []time.Duration
	scale, colourOf := timelineWidth/float64(max(1, r.Elapsed)), map[int]int{}
	for _, a := range r.Attempts {
		lane := slices.IndexFunc(freeFrom, func(free time.Duration) bool { return free <= a.Start })
		if lane < 0 {
			lane, freeFrom = len(freeFrom), append(freeFrom, 0)
		}
		if freeFrom[lane] = a.Start + a.Elapsed; !lo.HasKey(colourOf, a.Stage) {
			colourOf[a.Stage] = len(colourOf) % colours
		}
		t.Bars = append(t.Bars, bar{a, r.Stages[a.Stage].Name, colourOf[a.Stage], lane * laneHeight, float64(a.Start) * scale, max(1, float64(a.Elapsed)*scale)})
	}
	t.Height, t.Legend = len(freeFrom)*laneHeight, lo.UniqBy(t.Bars, func(b bar) int { return b.Stage })
	return t
}
