package job

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// Conf is MaxCompute's JobConf: a job of one mapper and at most one reducer. It
// only builds a pipeline. Start with [NewConf] or [NewMapOnlyConf], which infer
// the types: Row is read, (K, V) is shuffled and (OutK, OutV) is written.
// A field left at its zero value has the pipeline's default.
type Conf[Row, K, V, OutK, OutV any] struct {
	Combiner func() stage.Reducer[K, V, K, V]
	// The schemas of what the mapper emits, if that is records.
	MapOutputKeySchema, MapOutputValueSchema string
	OutputKeySortColumns                     []sortorder.Column
	OutputGroupingColumns                    []string
	// PartitionColumns is short for a Partitioner of [partitioner.Hash].
	PartitionColumns []string
	Partitioner      partitioner.Partitioner
	NumReduceTasks   int
	// SplitSize is in bytes.
	SplitSize int64
	Resources []pipeline.Resource
	Settings  map[string]string
	// The original's sizes of a worker, in MB. They do nothing but add a note to
	// the plan, because one budget covers the job: see [Memory].
	MemoryForMapTask, MemoryForReduceTask int

	// Output takes what the last stage emits. Without one, nothing may be emitted.
	Output pipeline.Sink

	newMapper  func() stage.Mapper[int64, Row, K, V]
	finish     func(pipeline.Builder[K, V]) pipeline.Builder[OutK, OutV]
	inputs     []pipeline.Builder[int64, Row]
	addOutputs []func(pipeline.Pipeline) pipeline.Pipeline
}

// NewConf returns the configuration of a mapper and a reducer.
func NewConf[Row, K, V, OutK, OutV any](
	newMapper func() stage.Mapper[int64, Row, K, V], newReducer func() stage.Reducer[K, V, OutK, OutV],
) *Conf[Row, K, V, OutK, OutV] {
	return &Conf[Row, K, V, OutK, OutV]{newMapper: newMapper, finish: func(b pipeline.Builder[K, V]) pipeline.Builder[OutK, OutV] {
		return pipeline.AddReducer(b, newReducer)
	}}
}

// NewMapOnlyConf returns the configuration of a mapper whose pairs are the output.
func NewMapOnlyConf[Row, K, V any](newMapper func() stage.Mapper[int64, Row, K, V]) *Conf[Row, K, V, K, V] {
	return &Conf[Row, K, V, K, V]{newMapper: newMapper, finish: func(b pipeline.Builder[K, V]) pipeline.Builder[K, V] { return b }}
}

// AddInput adds an input, whose label may be empty. A job with none runs its mapper once, on no rows.
func (c *Conf[Row, K, V, OutK, OutV]) AddInput(source pipeline.Source[Row], label string) {
	c.inputs = append(c.inputs, pipeline.From(source).Label(label))
}

// AddOutput gives a labelled output its sink.
func (c *Conf[Row, K, V, OutK, OutV]) AddOutput(output stage.Labelled, sink pipeline.Sink) {
	c.addOutputs = append(c.addOutputs, func(p pipeline.Pipeline) pipeline.Pipeline { return p.Output(output, sink) })
}

// Pipeline returns the job as it is configured now, to be run or explained.
func (c *Conf[Row, K, V, OutK, OutV]) Pipeline() pipeline.Pipeline {
	if c.finish == nil {
		return pipeline.Pipeline{}
	}
	output := c.Output
	if opaque.Open(output) == nil {
		output = refuseRows()
	}
	p := c.finish(c.shuffled(c.mapped())).To(output).Using(c.Resources...)
	for _, add := range c.addOutputs {
		p = add(p)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Settings)) {
		p = p.Set(name, c.Settings[name])
	}
	if c.SplitSize != 0 {
		p = p.SplitSize(c.SplitSize)
	}
	graph := *opaque.Open(p)
	for _, setting := range []lo.Entry[string, int]{
		{Key: "MemoryForMapTask", Value: c.MemoryForMapTask}, {Key: "MemoryForReduceTask", Value: c.MemoryForReduceTask},
	} {
		if setting.Value != 0 {
			graph.Notes = append(graph.Notes, fmt.Sprintf("%s does nothing here: job.Memory sets one budget for the whole job",
				setting.Key))
		}
	}
	return pipeline.Pipeline(opaque.Wrap(&graph))
}

func (c *Conf[Row, K, V, OutK, OutV]) mapped() pipeline.Builder[K, V] {
	inputs := c.inputs
	if len(inputs) == 0 {
		inputs = append(inputs, pipeline.From(pipeline.Slice[Row](nil)))
	}
	rows := inputs[0]
	if len(inputs) > 1 {
		rows = pipeline.Union(inputs...)
	}
	b := pipeline.AddMapper(rows, c.newMapper)
	if c.MapOutputKeySchema != "" {
		b = b.KeySchema(c.MapOutputKeySchema)
	}
	if c.MapOutputValueSchema != "" {
		b = b.ValueSchema(c.MapOutputValueSchema)
	}
	return b
}

func (c *Conf[Row, K, V, OutK, OutV]) shuffled(b pipeline.Builder[K, V]) pipeline.Builder[K, V] {
	if c.Combiner != nil {
		b = b.CombineWith(c.Combiner)
	}
	if len(c.OutputKeySortColumns) > 0 {
		b = b.SortBy(c.OutputKeySortColumns...)
	}
	if len(c.OutputGroupingColumns) > 0 {
		b = b.GroupBy(c.OutputGroupingColumns...)
	}
	if len(c.PartitionColumns) > 0 {
		b = b.Partition(partitioner.Hash(c.PartitionColumns...))
	}
	if opaque.Open(c.Partitioner) != nil {
		b = b.Partition(c.Partitioner)
	}
	if c.NumReduceTasks != 0 {
		b = b.Reducers(c.NumReduceTasks)
	}
	return b
}

// refuseRows stands for a missing output, so that no row is dropped in silence.
func refuseRows() pipeline.Sink {
	return pipeline.Sink(opaque.Wrap(task.Ignoring("no output", errors.New("a pair was emitted, but the Conf has no Output"))))
}
