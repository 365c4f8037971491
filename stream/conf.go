// Package stream runs commands as the stages of a job, as MaxCompute's StreamJob does.
//
// A command reads one record from each line of its standard input, and writes one
// on each line of its output. Fields are separated by tabs, with no escaping, and
// NULL is an empty field. A reducer gets its lines sorted, and finds the groups itself.
//
// On standard error, the line reporter:counter:GROUP,NAME,AMOUNT adds to a counter.
// Other lines go to the job's logger, and any line counts as progress. A command
// that exits with another status than 0 fails the job with the last of them. When
// its task ends, so do the command and, on Unix, its children.
//
// A command's environment has each setting of the job, with "_" for every character
// that is no letter or digit, and mapred_task_partition. A mapper's map_input_file is a file's path or
// /project/table/p=v/, where the project is the warehouse's folder, and map_input_columns names a table's columns.
package stream

import (
	"cmp"
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// Conf describes a stream job. A command is a program and its arguments; no shell runs it.
type Conf struct {
	Inputs []pipeline.Source[record.Record]
	// Output takes the last command's lines. If it has a schema, as a table does, each
	// line must have its fields; an empty one is NULL, except in a STRING column.
	// Otherwise a line is one STRING.
	Output pipeline.Sink

	Mapper []string
	// Combiner, if set, is run on each 4 MiB of a mapper's lines, sorted.
	Combiner []string
	// Reducer is empty in a job that only maps.
	Reducer  []string
	Reducers int

	// Dir is the commands' folder, and Env adds NAME=VALUE to their environment.
	Dir string
	Env []string

	// Settings are those of the job. These shape the lines:
	//
	//	stream.num.map.output.key.fields    how many fields are the key; the default is 1
	//	stream.map.output.key.options       such as 1,2nr: n for an integer, r for descending
	//	num.key.fields.for.partition        how many of them choose the reducer; the default is all
	//	stream.map.input.field.separator    in place of the tab; also with reduce and output
	//	stream.bad.data.behavior            anything but strict makes a bad value NULL, and counts it
	//	stream.non.zero.exit.is.failure     false ignores the exit status
	Settings map[string]string
}

type records = pipeline.Builder[record.Record, string]

// Pipeline returns the job as it is configured now.
func (c Conf) Pipeline() pipeline.Pipeline {
	c.Mapper, c.Combiner, c.Reducer, c.Env = slices.Clone(c.Mapper), slices.Clone(c.Combiner), slices.Clone(c.Reducer), slices.Clone(c.Env)
	p, err := newProtocol(c.Settings)
	switch {
	case len(c.Mapper) == 0 || len(c.Inputs) == 0:
		err = errors.New("a stream job needs a mapper and an input")
	case len(c.Reducer) == 0 && (len(c.Combiner) > 0 || c.Reducers != 0):
		err = errors.New("a stream job with no reducer takes no combiner and no number of reducers")
	}
	schema := record.Schema(opaque.Wrap(lo.FromPtr(opaque.Open(c.Output)).Schema))
	j := &streamJob{Conf: c, protocol: p, wholeLines: schema.Len() == 0}
	job := j.lastStage().ValueSchema(cmp.Or(schema.String(), "line:string")).To(c.Output)
	for name, value := range c.Settings {
		job = job.Set(name, value)
	}
	graph := *opaque.Open(job)
	graph.RunsCommands = true
	if err != nil {
		graph.Faults = append(graph.Faults, plan.Fault{Site: plan.Here(), Err: err})
	}
	return pipeline.Pipeline(opaque.Wrap(&graph))
}

type streamJob struct {
	Conf
	protocol
	wholeLines bool
}

func (j *streamJob) lastStage() pipeline.Builder[stage.None, record.Record] {
	rows := pipeline.Union(lo.Map(j.Inputs, func(in pipeline.Source[record.Record], _ int) pipeline.Builder[int64, record.Record] {
		return pipeline.From(in)
	})...)
	if len(j.Reducer) == 0 {
		return pipeline.AddMapper(rows, func() stage.Mapper[int64, record.Record, stage.None, record.Record] {
			return newMapper(j, j.rowEmitter(j.mapOut))
		}).Named("mapper")
	}
	pairs := pipeline.AddMapper(rows, func() stage.Mapper[int64, record.Record, record.Record, string] {
		return newMapper(j, j.pairEmitter(j.mapOut))
	}).Named("mapper").KeySchema(j.key.String())
	if len(j.Combiner) > 0 {
		pairs = pairs.AddMapper(j.newCombiner).Named("combiner")
	}
	return pipeline.AddReducer(j.shuffled(pairs), j.newReducer).Named("reducer")
}

func (j *streamJob) shuffled(pairs records) records {
	pairs = pairs.SortBy(j.order...)
	if len(j.partitionBy) < len(j.order) {
		pairs = pairs.Partition(partitioner.Hash(j.partitionBy...))
	}
	if j.Reducers != 0 {
		pairs = pairs.Reducers(j.Reducers)
	}
	return pairs
}
