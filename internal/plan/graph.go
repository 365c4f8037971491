// Package plan checks the graph that builders describe, and cuts it into phases
// of fused stages with shuffles between them. It does no I/O.
package plan

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/sortorder"
)

// Kind is the role of a stage.
type Kind string

// The kinds. A Reducer and a Join each have a shuffle before them.
const (
	Source  Kind = "source"
	Mapper  Kind = "mapper"
	Reducer Kind = "reducer"
	Join    Kind = "join"
	Union   Kind = "union"
	Sink    Kind = "sink"
)

// Node is a stage as a builder declared it. It is immutable once shared.
type Node struct {
	Kind Kind
	// Name may be empty, or the same as another node's.
	Name   string
	Site   Site
	Inputs []*Node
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
	// Parameters spells the values that an operator was given.
	Parameters string
	// Need is what the stage takes from its task.
	Need    pool.Need
	Shuffle Settings
	// Clusters is set on the stages that the plan puts before a clustered sink.
	Clusters *task.Clustering
	// Side, if set, is a sink of the same job whose rows this mapper reads. It must end first.
	Side *Node
	// InKeyOrder promises that the stage emits each key in one task, in ascending order. KeepsKey promises that it emits only the key that it is given.
	InKeyOrder, KeepsKey bool
}

// Tail is the storage of a builder's last node. A type that embeds it under a private name keeps its method.
type Tail struct{ node *Node }

// TailOf returns the Tail of a node.
func TailOf(node *Node) Tail { return Tail{node} }

func (t Tail) lastNode() *Node { return t.node }

// NodeOf returns a builder's last node, or nil.
func NodeOf(builder interface{ lastNode() *Node }) *Node { return builder.lastNode() }

// Settings describe a shuffle.
type Settings struct {
	// Sites maps the name of each setting that was made to where.
	Sites       map[string]Site
	Sort        []sortorder.Column
	Group       []string // nil for the whole key
	Partitioner *Partitioner
	Merge       codec.Merge
	Combiner    operator.Factory
	Reducers    int
	// MergesSeldom says that sorting for the sake of Merge would not pay.
	MergesSeldom bool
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

// Site is the place in users' code that declared something.
type Site [10]uintptr

// Here returns the place that called into the library.
func Here() (site Site) {
	runtime.Callers(2, site[:])
	return site
}

// String tells the library by its files, since an inlined function takes its caller's name.
func (s Site) String() string {
	_, here, _, _ := runtime.Caller(0)
	module := strings.TrimSuffix(here, "internal/plan/graph.go")
	for frames := runtime.CallersFrames(s[:]); ; {
		frame, more := frames.Next()
		dir, name := path.Split(frame.File)
		inLibrary := slices.Contains([]string{"pipeline/", "job/", "table/", "stream/", "op/", "pipelinetest/"}, strings.TrimPrefix(dir, module))
		if !inLibrary || strings.HasSuffix(name, "_test.go") || !more {
			return fmt.Sprintf("%s:%d", name, frame.Line)
		}
	}
}

// Fault is one mistake in a plan.
type Fault struct {
	Site Site
	Err  error
}

// FuncName returns the name that a function was declared with, or nothing for a closure.
func FuncName(function any) string {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	name = strings.TrimSuffix(strings.ReplaceAll(name, "[...]", ""), "-fm")
	name = name[strings.LastIndexByte(name, '.')+1:]
	if strings.Trim(strings.TrimPrefix(name, "func"), "0123456789") == "" {
		return ""
	}
	return name
}
