// Package spark runs a job's tasks on Apache Spark 4, which schedules and repeats them and
// moves the shuffles. Spark ships this program to its executors and keeps a copy running for each slot.
//
// The program names its pipelines, and calls [Serve] first thing in main. Every path must mean
// the same on every machine: a shared file system, or an object store. The job's memory budget
// is that of each task, beside the memory of Spark's executors. This process alone commits.
//
// An error comes back with its text, and errors.Is matches what it wrapped; errors.As does not.
package spark

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/internal/runtime/spark"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

// Config says where a job runs, and how a worker builds the same pipeline.
type Config struct {
	// Master is as for spark-submit, such as spark://host:7077, yarn or k8s://host. If it is empty, Spark's own settings say.
	Master string
	// Pipeline is a name in the [Pipelines] of [Serve], and Args are for its function.
	Pipeline string
	Args     []string
	// Settings are Spark's, such as spark.executor.memory. They reach it in a private file.
	Settings map[string]string
	// Submit is the path of spark-submit. The default is in $SPARK_HOME/bin if that is set, and else on the PATH.
	Submit string
	// Binary is this program built for the executors' system. The default is the one that is running.
	Binary string
}

// Use returns the option that runs a job on Spark. A source or sink that exists only in this process, such
// as a slice, is a fault of the plan. So is a source of your own that is not replayable.
func Use(config Config) job.Option {
	cluster := spark.Runtime{
		Master: config.Master, Pipeline: config.Pipeline, Args: slices.Clone(config.Args),
		Settings: maps.Clone(config.Settings), Submit: config.Submit, Binary: config.Binary,
	}
	return job.Option(opaque.Wrap(func(c *runmode.Options) { c.Cluster = cluster }))
}

// Pipelines has, by name, the functions that build a program's pipelines. Each must return the same plan on every machine.
type Pipelines map[string]func(args []string) (pipeline.Pipeline, error)

// Serve runs tasks, if Spark started this process, until its executor has no more, and then reports true: main should end,
// with a status other than 0 after an error. Otherwise it returns at once. Of the options, a worker uses [job.Storage],
// [job.Scratch] and [job.Logger].
func Serve(ctx context.Context, pipelines Pipelines, options ...job.Option) (served bool, err error) {
	var config runmode.Options
	for _, o := range options {
		if set := opaque.Open(o); set != nil {
			set(&config)
		}
	}
	return spark.Serve(ctx, config.Config, func(name string, args []string) (*plan.Graph, error) {
		if pipelines[name] == nil {
			return nil, fmt.Errorf("the worker has no pipeline %q: it has %q", name, slices.Sorted(maps.Keys(pipelines)))
		}
		p, err := pipelines[name](args)
		return opaque.Open(p), err
	})
}
