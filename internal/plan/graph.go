// Package plan turns what builders declare into work for tasks. It does no I/O.
//
// A Graph of Nodes says what a job means. Compile checks it, and lowers it by the rules in the
// files rule_*.go to a Plan of Stages. A Schedule then cuts that into Phases of fused stages, one at a
// time, since how a join runs and how many reducers there are follows from what earlier phases measured.
package plan

import (
	"cmp"
	"reflect"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/lookup"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/sortorder"
)

// Kind is the role of a stage.
type Kind string

// The kinds.
const (
	Source  Kind = "source"
	Mapper  Kind = "mapper"
	Reducer Kind = "reducer"
	Join    Kind = "join"
	Union   Kind = "union"
	Sink    Kind = "sink"
)

// Op is what one of our own operators does, as far as the planner can use that. It is empty for users' stages, which are opaque.
type Op string

// The operators on rows, and then those on groups.
const (
	// Filter keeps some pairs, and Map changes only their values.
	Filter Op = "filter"
	Map    Op = "map"
	// FlatMap emits any number of values under each pair's key.
	FlatMap Op = "flat map"
	// Rekey emits one pair for each, under another key. DropKey does so with no user code.
	Rekey   Op = "rekey"
	DropKey Op = "drop key"
	// Lookup maps and filters its first input's values, once all of its second is at hand.
	Lookup Op = "lookup"

	// Fold makes one value of each key's, and Group any number under that key.
	Fold  Op = "fold"
	Group Op = "group"
	// FoldRows makes one pair of those with equal values.
	FoldRows Op = "fold rows"
	// CoGroup is Group with keys of its own.
	CoGroup Op = "cogroup"
	Sort    Op = "sort"
	// Limit keeps the first Node.Limit rows.
	Limit Op = "limit"
	// SetAside changes nothing, but has the pairs wait in a shuffle.
	SetAside Op = "set aside"
	// Match is a join that runs no user code on its matches.
	Match Op = "match"
)

// Node is a stage as a builder declared it. It is immutable once shared.
type Node struct {
	Kind Kind
	Op   Op
	// Name may be empty, or the same as another node's.
	Name   string
	Site   Site
	Inputs []*Node
	// Branches are sinks that a job has whenever it has the node.
	Branches []*Node
	// Original is the node that this one is a changed copy of, or nil.
	Original *Node
	Faults   []Fault

	// The types that the node emits.
	Key, Value             reflect.Type
	KeySchema, ValueSchema *schema.Columns

	Source *task.Source
	Label  string // of a Source
	Sink   *task.Sink
	New    operator.Factory
	// Bind, if set, makes a mapper once the plan knows the pairs that it reads.
	Bind func(pairs task.Pairs) (func(step *task.Step) task.Consumer, error)
	// Parameters describes the values that an operator was given.
	Parameters string
	// Need is what the stage takes from its task.
	Need    pool.Need
	Shuffle Settings
	// Clusters is set on the stages that the plan puts before a clustered sink.
	Clusters *task.Clustering
	// Feeds, if set, has what the rows of each input become on their way to the node's shuffle.
	Feeds []Feed
	// Detail describes the operator to people.
	Detail string
	// Rejects, if set, is a labelled output that the stage writes bad rows to.
	Rejects *task.Label
	// Check, if set, finds what is wrong with a user's stage.
	Check func(labels []string) error

	Join       join.Kind
	NullsMatch bool
	Side       *lookup.Side
	Limit      int
	Forms      Forms
}

// Feed is a step before a shuffle that belongs to the stage after it. A type that is nil stays as it is.
type Feed struct {
	Key, Value reflect.Type
	New        operator.Factory
}

// Forms are other nodes that a rule may put in one's place. Only its operator can build them, since that has the types.
type Forms struct {
	// ByWholeRow groups an input that has no keys by its values.
	ByWholeRow func(input *Node) *Node
	// First is a Sort that keeps only n rows.
	First func(input *Node, n int) *Node
	// SetAside passes a Lookup's rows through a shuffle that keeps their order.
	SetAside func(input *Node) *Node
}

// Settings describe a shuffle.
type Settings struct {
	// Sites maps the name of each setting that was made to where.
	Sites       map[string]Site
	Sort        []sortorder.Column
	Group       []string // nil for the whole key
	Partitioner *Partitioner
	Fold        *shuffle.Fold
	Combiner    operator.Factory
	Reducers    int
}

// Partitioner fills in how a shuffle is partitioned.
type Partitioner struct {
	// Bind sets one of the spec's partitioning fields. group lists the grouping columns.
	Bind func(spec *shuffle.Spec, group []int) (Partitioning, error)
}

// Partitioning is what a bound Partitioner says of itself.
type Partitioning struct {
	Description string
	// Partitions is 0 unless the partitioner fixes their number.
	Partitions int
	// Warning says how a group can be split.
	Warning string
}

// Route gives a labelled output its sink.
type Route struct {
	Label task.Label
	Sink  *task.Sink
	Site  Site
}

// Graph is a whole pipeline. It is immutable.
type Graph struct {
	Sinks     []*Node
	Routes    []Route
	Resources []*task.Resource
	Settings  map[string]string
	SplitSize int64
	// RunsCommands is set for a stream job.
	RunsCommands bool
	Notes        []string
	Faults       []Fault
}

// Fault is one mistake in a plan.
type Fault struct {
	Site Site
	Err  error
}

func (n *Node) rejects() *task.Label { return cmp.Or(n.Rejects, lo.FromPtr(n.Source).Rejects) }

// RejectOutputs lists those of a node and of all before it.
func (n *Node) RejectOutputs() []task.Label {
	var labels []task.Label
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		if label := n.rejects(); label != nil {
			labels = append(labels, *label)
		}
		for _, input := range n.Inputs {
			visit(input)
		}
	}
	visit(n)
	return lo.Uniq(labels)
}
