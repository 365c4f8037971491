package plan

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// Explain describes the plan for people, as a tree for each output: a stage stands above
// its inputs, which are indented if they are several. more returns further details of a stage.
func (p *Plan) Explain(more func(*Stage) []string) string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	shown := map[*Stage]bool{}
	var show func(s *Stage, first, rest string)
	show = func(s *Stage, first, rest string) {
		if shown[s] {
			line("%s%s, as above", first, s.Name)
			return
		}
		shown[s] = true
		line("%s%s", first, s.title())
		for _, detail := range append(s.details(), more(s)...) {
			line("%s  · %s", rest, detail)
		}
		for i, input := range s.Inputs {
			switch {
			case len(s.Inputs) == 1:
				show(input, rest, rest)
			case i < len(s.Inputs)-1:
				show(input, rest+"├─ ", rest+"│  ")
			default:
				show(input, rest+"└─ ", rest+"   ")
			}
		}
	}
	for i, sink := range lo.Filter(p.Stages, func(s *Stage, _ int) bool { return s.Node.Kind == Sink }) {
		if i > 0 {
			line("")
		}
		show(sink, "", "")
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

// title is the stage's name, and what it emits unless that is what it was given.
func (s *Stage) title() string {
	emits := func(s *Stage) string {
		value := typeName(s.Node.Value, s.ValueSchema)
		if s.KeyIsPosition || s.Node.Key.Size() == 0 {
			return value
		}
		return value + " by " + typeName(s.Node.Key, s.KeySchema)
	}
	if s.Node.Kind == Sink || len(s.Inputs) > 0 && emits(s) == emits(s.Inputs[0]) {
		return s.Name
	}
	return s.Name + " → " + emits(s)
}

func (s *Stage) details() []string {
	node := s.Node
	details := lo.Compact([]string{node.Detail})
	switch {
	case s.Skipped != nil:
		details = append(details, "no shuffle: its input is grouped and sorted already")
	case s.Join != nil && s.Join.NullsMatch:
		details = append(details, "NULL matches NULL")
	}
	if s.Shuffle != nil && (node.Op == "" && s.Join == nil || len(node.Shuffle.Sites) > 0) {
		details = append(details, s.Shuffle.describe()...)
	}
	if node.Kind == Source && node.Label != "" {
		details = append(details, fmt.Sprintf("label %q", node.Label))
	}
	if filters := lo.FromPtr(node.Source).Filters; filters != nil {
		details = append(details, "where "+strings.Join(filters, " and "))
	}
	if node.Kind == Source && node.Source.OneShot || node.Kind == Sink && node.Sink.OneShot {
		details = append(details, "cannot be replayed")
	}
	if node.Kind == Sink && s.Inputs == nil {
		details = append(details, "writes "+strings.TrimPrefix(node.Sink.Name, "write "))
	}
	return details
}

var (
	// qualifier matches a package before a type's name, and the number of a type that a function declares.
	qualifier = regexp.MustCompile(`[\w./-]+\.|·\d+`)
	joined    = regexp.MustCompile(`Joined\[([^\[\]]*),([^\[\]]*)\]`)
	structTag = regexp.MustCompile(` "(\\.|[^"])*"`)
)

func typeName(t reflect.Type, columns *schema.Columns) string {
	const longest = 72
	switch {
	case columns != nil:
		return "record(" + columns.String() + ")"
	case t == reflect.TypeFor[struct{}]():
		return "none"
	}
	name := qualifier.ReplaceAllString(structTag.ReplaceAllString(t.String(), ""), "")
	for joined.MatchString(name) {
		name = joined.ReplaceAllString(name, "$1+$2")
	}
	return lo.Ellipsis(name, longest)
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
	if s.Fold != nil {
		details = append(details, "combine with a merge function")
	} else if s.Combiner != nil {
		details = append(details, "combine with a reducer")
	}
	return details
}

// Fingerprint describes the stages and the types between them, exactly.
func (p *Plan) Fingerprint() string {
	var text strings.Builder
	text.WriteString(p.Explain(func(*Stage) []string { return nil }))
	for _, s := range p.Stages {
		fmt.Fprintln(&text, s.ID, s.Name, s.Node.Key, s.Node.Value, s.Node.Op, s.Node.Join, s.Node.Limit, s.outlets)
		if stored := s.Stored(); stored != nil {
			fmt.Fprintf(&text, "%q takes (%s) and %s, cut at %x\n", s.Name, stored.Key.Shape, stored.Values, stored.Boundaries)
		} else if s.ValueShape != nil {
			fmt.Fprintf(&text, "%q takes (%s) and (%s)\n", s.Name, s.KeyShape, s.ValueShape)
		}
		if s.Shuffle != nil {
			fmt.Fprintln(&text, s.Shuffle.describe())
		}
	}
	return text.String()
}

// Parameters describes what the sources, sinks and operators were given.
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
