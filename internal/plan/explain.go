package plan

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// Explain describes the plan for people. more returns further details of a stage.
func (p *Plan) Explain(more func(*Stage) []string) string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	for _, s := range p.Stages {
		from := ""
		if len(s.Inputs) > 0 {
			from = " from " + strings.Join(lo.Map(s.Inputs, func(in *Stage, _ int) string { return fmt.Sprint(in.ID + 1) }), ", ")
		}
		line("%d. %s %q%s", s.ID+1, s.Node.Kind, s.Name, from)
		for _, detail := range append(s.details(), more(s)...) {
			line("     %s", detail)
		}
	}
	for _, resource := range p.Resources {
		line("resource %q", resource.Name)
	}
	if p.SplitSize != 0 {
		line("splits of %d bytes", p.SplitSize)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Settings)) {
		line("set %s", name)
	}
	for _, warning := range p.Warnings {
		line("warning: %s", warning)
	}
	return text.String()
}

func (s *Stage) details() []string {
	node := s.Node
	var details []string
	if s.Shuffle != nil {
		details = s.Shuffle.describe()
	} else if s.Skipped != nil {
		details = []string{"no shuffle: its input is grouped and sorted already"}
	} else if s.Side != nil {
		details = []string{fmt.Sprint("reads the small side ", s.Side.ID+1)}
	}
	if node.Kind == Source && node.Label != "" {
		details = append(details, fmt.Sprintf("label %q", node.Label))
	}
	if node.Kind == Source && node.Source.OneShot || node.Kind == Sink && node.Sink.OneShot {
		details = append(details, "cannot be replayed")
	}
	switch {
	case node.Kind != Sink:
		details = append(details, fmt.Sprintf("emits %s, %s", typeName(node.Key, s.KeySchema), typeName(node.Value, s.ValueSchema)))
	case s.Inputs == nil:
		details = append(details, "writes "+strings.TrimPrefix(node.Sink.Name, "write "))
	}
	return details
}

func typeName(t reflect.Type, columns *schema.Columns) string {
	switch {
	case columns != nil:
		return "record(" + columns.String() + ")"
	case t == reflect.TypeFor[struct{}]():
		return "none"
	}
	return t.String()
}

func (s *Shuffle) describe() []string {
	shape := s.Key.Shape
	order := lo.Map(s.Key.Order(), func(c codec.SortColumn, _ int) string {
		if c.Descending {
			return shape.Leaves[c.Leaf].Name + " desc"
		}
		return shape.Leaves[c.Leaf].Name + " asc"
	})
	tasks := "as many tasks as the input needs"
	if s.Partitions > 0 {
		tasks = english.Plural(s.Partitions, "task", "")
	}
	details := []string{
		"sort by " + cmp.Or(strings.Join(order, ", "), "no column"),
		"group by " + columnNames(shape, s.group),
		"partition by " + s.partitioning + " into " + tasks,
	}
	if s.Merge != nil {
		details = append(details, "combine with a merge function")
	} else if s.Combiner != nil {
		details = append(details, "combine with a reducer")
	}
	return details
}

// Fingerprint spells the stages and the types between them.
func (p *Plan) Fingerprint() string {
	text := p.Explain(func(*Stage) []string { return nil })
	for _, s := range p.Stages {
		if s.Shuffle != nil {
			text += fmt.Sprintf("%q takes (%s) and %s, cut at %x\n", s.Name, s.Shuffle.Key.Shape, s.Shuffle.Values, s.Shuffle.Boundaries)
		} else if s.ValueShape != nil {
			text += fmt.Sprintf("%q takes (%s) and (%s)\n", s.Name, s.KeyShape, s.ValueShape)
		}
	}
	return text
}

// Parameters spells what the sources, sinks and operators were given.
func (p *Plan) Parameters() string {
	var all []string
	for _, s := range p.Stages {
		all = append(all, s.Node.Parameters, lo.FromPtr(s.Node.Source).Parameters, lo.FromPtr(s.Node.Sink).Parameters)
	}
	for _, resource := range p.Resources {
		all = append(all, resource.Source.Parameters)
	}
	return fmt.Sprintf("%q", all)
}
