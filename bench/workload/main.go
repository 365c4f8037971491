// Command workload runs one of the benchmark's jobs on any files of its shape.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/mr2/mr2/bench/internal/jobs"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/jobview"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/s3"
	"github.com/mr2/mr2/spark"
	"github.com/mr2/mr2/sqlmode"
)

func build(args []string) (pipeline.Pipeline, error) {
	p, err := jobs.New(args[0], args[1], args[2])
	return p.Set("odps.mr.sql.group.enable", "true"), err
}

func run(ctx context.Context) (err error) {
	if served, err := spark.Serve(ctx, spark.Pipelines{"workload": build}, job.Storage(s3.Storage())); served {
		return err
	}
	in, out := flag.String("in", "", "the folder of the input files"), flag.String("out", "", "a new folder for the output")
	var memory uint64
	flag.Func("memory", "the memory budget, such as 256MiB", func(size string) (err error) {
		memory, err = humanize.ParseBytes(size)
		return err
	})
	workers, scratch := flag.Int("workers", 0, "how many tasks run at once"), flag.String("scratch", "", "the folder for spills")
	summary := flag.String("summary", "", "a file for the job's summary, as JSON")
	report := flag.String("report", "", "a file for the job's page, as HTML")
	profile := flag.String("cpuprofile", "", "a file for a CPU profile")
	checkpoint := flag.String("checkpoint", "", "a folder for finished tasks, from which a run that was stopped resumes")
	mode := flag.String("mode", "", "the run mode: lot, sql or hybrid")
	cluster := spark.Config{Pipeline: "workload", Settings: map[string]string{}}
	flag.StringVar(&cluster.Master, "spark", "", "the master of a Spark cluster to run on")
	flag.Func("conf", "a setting of Spark, as name=value; may be repeated", func(setting string) error {
		name, value, _ := strings.Cut(setting, "=")
		cluster.Settings[name] = value
		return nil
	})
	flag.Parse()
	if *in == "" || *out == "" || flag.NArg() != 1 {
		return errors.New("usage: workload -in DIR -out DIR [-memory 256MiB] [-workers N] [-scratch DIR] NAME")
	}
	cluster.Args = []string{flag.Arg(0), *in, *out}
	p, err := build(cluster.Args)
	if err != nil {
		return err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // The profiler has written all that it will.
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	options := []job.Option{
		job.Name(flag.Arg(0)), job.Memory(int64(memory)), job.Workers(*workers), job.Scratch(*scratch), job.Checkpoint(*checkpoint),
		job.Storage(s3.Storage()), sqlmode.Use(sqlmode.Mode(*mode)),
	}
	if cluster.Master != "" {
		options = append(options, spark.Use(cluster))
	}
	result, err := job.Run(ctx, p, options...)
	if result == nil {
		return err
	}
	return errors.Join(err,
		save(*summary, func(file *os.File) error { return json.NewEncoder(file).Encode(result) }),
		save(*report, func(file *os.File) error { return jobview.WritePage(file, result) }))
}

func save(path string, write func(*os.File) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "workload:", err)
		os.Exit(1)
	}
}
