// Package telemetry reports jobs to OpenTelemetry.
//
// A job has a span under that of its context, and each stage has one under the job's, from its first
// task to its last. A stage's own context carries the job's span. The metrics are updated each second:
//
//	mr2.jobs, mr2.job.duration     by mr2.job.name and mr2.job.status
//	mr2.rows, mr2.bytes            by mr2.job.name, mr2.stage.name and mr2.direction, "in" or "out"
//	mr2.spills, mr2.spilled        by mr2.job.name and mr2.stage.name
//	mr2.retries                    by mr2.job.name
//	mr2.counter                    by mr2.job.name, mr2.counter.group and mr2.counter.name
//	mr2.pool.memory, mr2.pool.workers   by mr2.job.name and mr2.pool.state, "used" or "limit"
//
// Rows and bytes are those of finished tasks. A reused task counts as one that ran.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/samber/lo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/job"
)

const scope = "github.com/mr2/mr2"

// Use returns the option that reports a job. Either provider may be nil.
func Use(traces trace.TracerProvider, metrics metric.MeterProvider) job.Option {
	if traces == nil {
		traces = tracenoop.NewTracerProvider()
	}
	if metrics == nil {
		metrics = metricnoop.NewMeterProvider()
	}
	tracer := traces.Tracer(scope)
	instruments, err := newInstruments(metrics.Meter(scope))
	return job.Option(opaque.Wrap(func(c *runmode.Options) {
		c.Faults = append(c.Faults, err)
		c.Observers = append(c.Observers, func(ctx context.Context, run *engine.Run) (context.Context, func()) {
			name := attribute.String("mr2.job.name", run.Config.Name)
			ctx, span := tracer.Start(ctx, strings.TrimSpace("mr2 job "+run.Config.Name),
				trace.WithAttributes(name, attribute.String("mr2.job.id", run.ID)))
			m := &meter{instruments: instruments, ctx: context.WithoutCancel(ctx), run: run, name: name, reported: map[series]int64{}}
			stop := engine.Every(time.Second, m.update)
			return ctx, func() {
				stop()
				result := new(job.Running(opaque.Wrap(run))).Snapshot()
				m.end(result)
				traceStages(ctx, tracer, run.Snapshot(), result)
				endJob(span, result)
			}
		})
	}))
}

func endJob(span trace.Span, result *job.Result) {
	span.SetAttributes(attribute.String("mr2.job.status", string(result.Status)),
		attribute.String("mr2.job.skipped", string(result.Skipped)))
	if result.Error != "" {
		span.RecordError(errors.New(result.Error))
		span.SetStatus(codes.Error, result.Error)
	}
	span.End()
}

func traceStages(ctx context.Context, tracer trace.Tracer, snapshot engine.Snapshot, result *job.Result) {
	for id, s := range result.Stages {
		start, end, failure := snapshot.Progress[id].Start, snapshot.Progress[id].End, ""
		for _, a := range snapshot.Attempts {
			if a.Stage == id && a.Err != nil && s.TasksDone < s.Tasks {
				start, end, failure = lo.Earliest(cmp.Or(start, a.Start), a.Start), lo.Latest(end, a.End), cmp.Or(failure, a.Err.Error())
			}
		}
		if s.Inputs == nil && s.RecordsIn > 0 && start.IsZero() { // A labelled output has no tasks of its own.
			start, end = snapshot.Started, snapshot.Ended
		} else if start.IsZero() {
			continue
		}
		_, span := tracer.Start(ctx, s.Name, trace.WithTimestamp(start), trace.WithAttributes(
			attribute.String("mr2.stage.kind", s.Kind), attribute.Int("mr2.tasks", s.TasksDone),
			attribute.Int("mr2.tasks.reused", s.TasksReused),
			attribute.Int64("mr2.rows.in", s.RecordsIn), attribute.Int64("mr2.rows.out", s.RecordsOut),
			attribute.Int64("mr2.spilled", s.SpilledBytes),
			attribute.Float64("mr2.stage.seconds", s.Time.Seconds())))
		if failure != "" {
			span.SetStatus(codes.Error, failure)
		}
		span.End(trace.WithTimestamp(end))
	}
}
