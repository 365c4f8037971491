// Package spark runs a job's tasks on Apache Spark 4, which schedules and repeats them and
// moves the shuffles. Spark ships this program to its executors and starts it for each task.
//
// The program names its pipelines, and calls [Serve] first thing in main. Every path must mean
// the same on every machine: a shared file system, or an object store. The job's memory budget
// is that of each task, beside the memory of Spark's executors. This process alone commits.
//
// An error comes back with its text, and errors.Is matches what it wrapped; errors.As does not.
package spark

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/job"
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

	_ struct{}
}

// Use returns the option that runs a job on Spark. A source or sink that exists only in this process, such
// as a slice, is a fault of the plan. So is a source of your own that is not replayable.
func Use(config Config) job.Option {
	config.Args, config.Settings = slices.Clone(config.Args), maps.Clone(config.Settings)
	return job.Option(opaque.Wrap(func(c *engine.Config) { c.Cluster = cluster{config} }))
}

type cluster struct{ Config }

func (cluster) Name() string { return "spark" }

func (c cluster) submit() (string, error) {
	name := "spark-submit"
	if home := os.Getenv("SPARK_HOME"); home != "" {
		name = filepath.Join(home, "bin", name)
	}
	path, err := exec.LookPath(cmp.Or(c.Submit, name))
	if err != nil {
		return "", fmt.Errorf("spark-submit was not found: install Spark 4, and set SPARK_HOME or the PATH: %w", err)
	}
	return path, nil
}

func (c cluster) Check() error {
	if os.Getenv(workerVariable) != "" {
		return errors.New("this process is a worker, and would start Spark again: call spark.Serve first in main")
	} else if c.Pipeline == "" {
		return errors.New("the spark.Config names no pipeline")
	}
	_, err := c.submit()
	return err
}
