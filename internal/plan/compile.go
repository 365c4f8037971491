package plan

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// ErrInvalid marks a pipeline that cannot run.
var ErrInvalid = errors.New("invalid pipeline")

// ErrOneShot is the fault of a source whose tasks may have to run again.
var ErrOneShot = errors.New("tasks may be retried, and the source cannot be read twice: mark it Replayable if it can")

// DefaultSplitSize is about how much input a map task reads.
const DefaultSplitSize = 16 << 20

// Plan is a checked Graph. It is immutable.
type Plan struct {
	*Graph
	// Stages are in an order in which inputs come first. A stage's ID is its index.
	Stages []*Stage
	// Labelled are the sinks of the routes, in their order.
	Labelled []*Stage
	Warnings []string
	// Shrink halves the sizes that rules compare with so many times, so that a test reaches every way with few rows.
	Shrink int
}

// Stage is a Node in its plan.
type Stage struct {
	task.Stage
	Node   *Node
	Inputs []*Stage
	Properties
	// Shuffle is set for a Reducer or a Join. If the input needs none, Skipped describes its groups instead.
	Shuffle, Skipped *Shuffle
	// Side is the shuffle that a lookup's side waits in.
	Side *Shuffle
	Join *join.Spec
	// New is the node's, or what its Bind gave.
	New operator.Factory
	// Binding is set for a Sink.
	Binding task.Binding
	// The shapes that a Sink asked for, or of a streamed Source's rows.
	KeyShape, ValueShape *schema.Shape

	outlets []Inlet
	// paths counts those that lead to it from heads.
	paths int
}

// Options are the job's settings that a plan depends on.
type Options struct {
	Retries     bool
	NoCombiners bool
	Shrink      int
	// Describe returns the schema that a source finds in its files.
	Describe func(*task.Source) (*schema.Columns, error)
}

type compiler struct {
	*Plan
	Options
	stages   map[*Node]*Stage
	variants map[*Node]*Node
	names    map[string]int
	// offered holds the schema that a node's sink would like.
	offered map[*Node]*schema.Columns
	faults  []error
}

// Compile checks a graph and lists every fault.
func Compile(graph *Graph, options Options) (*Plan, error) {
	if graph == nil || len(graph.Sinks) == 0 {
		return nil, fmt.Errorf("%w: it is empty", ErrInvalid)
	}
	c := &compiler{
		Plan: &Plan{Graph: graph, Warnings: slices.Clone(graph.Notes), Shrink: options.Shrink}, Options: options,
		stages: map[*Node]*Stage{}, variants: map[*Node]*Node{}, names: map[string]int{}, offered: map[*Node]*schema.Columns{},
	}
	for _, sink := range graph.Sinks {
		if sink.Sink != nil && sink.Sink.Schema != nil {
			c.offered[sink.Inputs[0]] = sink.Sink.Schema
		}
	}
	for _, sink := range graph.Sinks {
		c.add(sink)
	}
	c.addRoutes()
	for _, fault := range graph.Faults {
		c.faults = append(c.faults, fmt.Errorf("pipeline (%s): %w", fault.Site, fault.Err))
	}
	for _, resource := range graph.Resources {
		if resource.Fault != nil {
			c.faults = append(c.faults, fmt.Errorf("resource %q: %w", resource.Name, resource.Fault))
		}
	}
	if c.faults == nil {
		c.applySettings()
	}
	if c.faults == nil {
		c.connect()
	}
	if c.faults == nil {
		c.checkSides()
	}
	if c.faults != nil {
		return nil, Invalid(c.faults)
	}
	return c.Plan, nil
}

// Invalid returns the error that lists a plan's faults, or nil for none.
func Invalid(faults []error) error {
	switch len(faults) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%w: %w", ErrInvalid, faults[0])
	}
	return fmt.Errorf("%w, with %d faults:\n%w", ErrInvalid, len(faults), errors.Join(faults...))
}

// Fault blames the stage and a line that declared it.
func (s *Stage) Fault(site Site, err error) error {
	return fmt.Errorf("stage %q (%s): %w", s.Name, site, err)
}

// Catalogs lists those of the plan's sources, sinks and resources.
func (p *Plan) Catalogs() (catalogs []*task.Catalog) {
	for _, s := range p.Stages {
		catalogs = append(catalogs, lo.FromPtr(s.Node.Source).Catalog, lo.FromPtr(s.Node.Sink).Catalog)
	}
	for _, resource := range p.Resources {
		catalogs = append(catalogs, lo.FromPtr(resource.Source).Catalog)
	}
	return lo.Compact(catalogs)
}

func (c *compiler) fault(s *Stage, site Site, err error) {
	if err != nil {
		c.faults = append(c.faults, s.Fault(site, err))
	}
}

// lower applies the rules that put one node in place of another.
func (c *compiler) lower(node *Node) *Node {
	return sortIntoBuckets(c.setAsideForSide(c.groupWholeRows(sortOnlyTheFirst(node))))
}

// replacedBy gives another node all that the user said of this one.
func (n *Node) replacedBy(other *Node) *Node {
	other.Name, other.Site, other.Original, other.Faults = n.Name, n.Site, n.Original, slices.Concat(n.Faults, other.Faults)
	other.KeySchema, other.ValueSchema = n.KeySchema, n.ValueSchema
	return other
}

func (c *compiler) add(declared *Node) *Stage {
	if s, ok := c.stages[declared]; ok {
		return s
	}
	node := c.lower(declared)
	s := &Stage{Node: node, New: node.New, Inputs: lo.Map(node.Inputs, func(input *Node, _ int) *Stage { return c.add(input) })}
	s.ID, s.Name = len(c.Stages), c.uniqueName(node)
	c.stages[declared], c.Stages = s, append(c.Stages, s)
	for _, fault := range node.Faults {
		c.fault(s, fault.Site, fault.Err)
	}
	original := cmp.Or(declared.Original, declared)
	if c.variants[original] != nil {
		c.fault(s, node.Site, errors.New("the stage is used under two names, labels or schemas: set them before it branches"))
	}
	c.variants[original] = declared
	if node.Check != nil {
		c.fault(s, node.Site, node.Check(lo.Map(c.Routes, func(r Route, _ int) string { return r.Label.Name })))
	}
	if rejects := node.rejects(); rejects != nil && !slices.ContainsFunc(c.Routes, func(r Route) bool { return r.Label == *rejects }) {
		c.fault(s, node.Site, fmt.Errorf("the reject output %q has no sink: give it one with Output", rejects.Name))
	}
	c.resolveSchemas(s)
	s.derive()
	switch node.Kind {
	case Source:
		c.checkSource(s)
	case Mapper:
		c.bindMapper(s)
		c.compileSide(s)
	case Reducer, Join:
		c.checkUnions(s)
		s.Shuffle = c.compileShuffle(s)
		skipShuffle(s)
	case Sink:
		c.checkUnions(s)
		c.bindSink(s, s.Inputs[0])
	}
	for _, sink := range node.Branches {
		c.add(sink)
	}
	return s
}

func (c *compiler) uniqueName(node *Node) string {
	name := cmp.Or(node.Name, string(node.Kind))
	if c.names[name] > 0 && node.Kind != Source && node.Kind != Sink && node.Original == nil { // Its line tells it from the first.
		name += " at " + node.Site.String()
	}
	c.names[name]++
	if c.names[name] > 1 {
		return fmt.Sprintf("%s #%d", name, c.names[name])
	}
	return name
}

// resolveSchemas gives a stage that emits records, and declares no schema, that
// of its sink or else that of its input.
func (c *compiler) resolveSchemas(s *Stage) {
	node := s.Node
	if node.Kind == Sink {
		return
	}
	var inherited task.Stage
	if len(s.Inputs) > 0 {
		inherited = s.Inputs[0].Stage
	} else if node.Source != nil {
		inherited.ValueSchema = node.Source.Schema
		if node.Source.Describe != nil && node.Source.Fault == nil {
			var err error
			inherited.ValueSchema, err = c.Describe(node.Source)
			c.fault(s, node.Site, err)
		}
	}
	if offered := c.offered[node]; offered != nil && node.Key.Size() == 0 && node.Kind != Union {
		inherited.ValueSchema = offered
	}
	if schema.IsRow(node.Key) {
		s.KeySchema = cmp.Or(node.KeySchema, inherited.KeySchema)
	}
	if schema.IsRow(node.Value) {
		s.ValueSchema = cmp.Or(node.ValueSchema, inherited.ValueSchema)
	}
}

// shapeOf compiles the key or the value type of what a stage emits.
func shapeOf(t reflect.Type, columns *schema.Columns, role string) (*schema.Shape, error) {
	shape, err := schema.NewShape(t, columns, role)
	if errors.Is(err, schema.ErrMissing) {
		return nil, fmt.Errorf("its %ss are records with no schema: declare one with %s%sSchema", role, strings.ToUpper(role[:1]), role[1:])
	} else if err != nil {
		return nil, fmt.Errorf("%s type: %w", role, err)
	}
	return shape, nil
}

// checkUnions finds united records of different schemas, which only a mapper can take.
func (c *compiler) checkUnions(reader *Stage) {
	differ := func(a, b *schema.Columns) bool { return a != nil && b != nil && !a.Holds(b) }
	for _, union := range reader.Inputs {
		for _, input := range union.Inputs {
			if union.Node.Kind == Union && (differ(input.KeySchema, union.KeySchema) || differ(input.ValueSchema, union.ValueSchema)) {
				c.fault(union, union.Node.Site, fmt.Errorf("%q emits records of other column types than the union's", input.Name))
			}
		}
	}
}

func (c *compiler) checkSource(s *Stage) {
	source := s.Node.Source
	if source == nil {
		return
	}
	c.fault(s, s.Node.Site, source.Fault)
	if source.OneShot && c.Retries {
		c.fault(s, s.Node.Site, ErrOneShot)
	}
	if source.Stream != nil { // The engine stores its rows until a task takes them.
		var err error
		s.ValueShape, err = shapeOf(s.Node.Value, s.ValueSchema, "value")
		c.fault(s, s.Node.Site, err)
	}
}

// pairsOf describes what from emits. If asked for their shapes, s keeps them.
func (s *Stage) pairsOf(from *Stage) task.Pairs {
	pairs := task.Pairs{Key: from.Node.Key, Value: from.Node.Value, KeyIsPosition: from.KeyIsPosition}
	pairs.Whole = func() (_, _ *schema.Shape, err error) {
		if s.KeyShape, err = shapeOf(from.Node.Key, from.KeySchema, "key"); err == nil {
			s.ValueShape, err = shapeOf(from.Node.Value, from.ValueSchema, "value")
		}
		if err != nil {
			err = fmt.Errorf("it reads %q: %w", from.Name, err)
		}
		return s.KeyShape, s.ValueShape, err
	}
	return pairs
}

func (c *compiler) bindSink(s, from *Stage) {
	sink := s.Node.Sink
	if sink == nil || sink.Fault != nil {
		c.fault(s, s.Node.Site, lo.FromPtrOr(sink, task.Sink{Fault: errors.New("the sink is a zero value")}).Fault)
		return
	}
	if sink.Clustering != nil && s.Inputs == nil {
		c.fault(s, s.Node.Site, errors.New("a clustered table needs a shuffle, which a labelled output has not: write it with To"))
	}
	if sink.OneShot && c.Retries {
		c.fault(s, s.Node.Site, errors.New("retries are on, and the sink cannot take rows back: mark it Replayable if it can"))
	}
	pairs := s.pairsOf(from)
	var err error
	if s.Binding, err = sink.Bind(pairs); err == nil && s.Inputs == nil {
		_, _, err = pairs.Shapes() // A task stores its labelled rows until it ends.
	}
	c.fault(s, s.Node.Site, err)
}

// MaxLabels is the most labelled outputs that a job may have.
const MaxLabels = 1 << 12

func (c *compiler) addRoutes() {
	seen := map[string]bool{}
	for _, route := range c.Routes {
		node := &Node{Kind: Sink, Name: "output " + route.Label.Name, Site: route.Site, Sink: route.Sink, Label: route.Label.Name}
		s := &Stage{Node: node}
		s.ID, s.Name = len(c.Stages), c.uniqueName(node)
		c.Stages, c.Labelled = append(c.Stages, s), append(c.Labelled, s)
		if seen[route.Label.Name] {
			c.fault(s, route.Site, fmt.Errorf("the label %q has two sinks", route.Label.Name))
		}
		seen[route.Label.Name] = true
		if len(seen) == MaxLabels+1 {
			c.fault(s, route.Site, fmt.Errorf("a job may have at most %d labelled outputs", MaxLabels))
		}
		rows := &Stage{Node: &Node{Key: reflect.TypeFor[struct{}](), Value: route.Label.Row}}
		rows.Name = route.Label.Name
		if route.Sink != nil {
			rows.ValueSchema = route.Sink.Schema
		}
		if schema.IsRow(route.Label.Row) && route.Sink != nil && route.Sink.Fault == nil && rows.ValueSchema == nil {
			c.fault(s, route.Site, errors.New("its rows are records, so its sink needs a schema"))
			continue
		}
		c.bindSink(s, rows)
	}
}
