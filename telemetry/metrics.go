package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/job"
)

type instruments struct {
	jobs, rows, bytes, spills, spilled, retries metric.Int64Counter
	// counters can go down, as a stage's own may.
	counters        metric.Int64UpDownCounter
	memory, workers metric.Int64Gauge
	duration        metric.Float64Histogram
}

func newInstruments(m metric.Meter) (*instruments, error) {
	var faults [4]error
	var fault error
	counter := func(name, unit string) metric.Int64Counter {
		c, err := m.Int64Counter(name, metric.WithUnit(unit))
		fault = errors.Join(fault, err)
		return c
	}
	in := &instruments{
		jobs: counter("mr2.jobs", "{job}"), rows: counter("mr2.rows", "{row}"), bytes: counter("mr2.bytes", "By"),
		spills: counter("mr2.spills", "{spill}"), spilled: counter("mr2.spilled", "By"), retries: counter("mr2.retries", "{attempt}"),
	}
	in.counters, faults[0] = m.Int64UpDownCounter("mr2.counter")
	in.memory, faults[1] = m.Int64Gauge("mr2.pool.memory", metric.WithUnit("By"))
	in.workers, faults[2] = m.Int64Gauge("mr2.pool.workers", metric.WithUnit("{worker}"))
	in.duration, faults[3] = m.Float64Histogram("mr2.job.duration", metric.WithUnit("s"))
	return in, errors.Join(append(faults[:], fault)...)
}

type adder interface {
	Add(ctx context.Context, more int64, options ...metric.AddOption)
}

// meter reports one job.
type meter struct {
	*instruments
	ctx      context.Context
	run      *engine.Run
	name     attribute.KeyValue
	reported map[series]int64
}

type series struct {
	metric     string
	attributes attribute.Distinct
}

// raise adds what a total has gained since it was last reported.
func (m *meter) raise(name string, counter adder, total int64, attributes ...attribute.KeyValue) {
	set := attribute.NewSet(append(attributes, m.name)...)
	key := series{name, set.Equivalent()}
	if more := total - m.reported[key]; more > 0 || more < 0 && name == "counter" {
		counter.Add(m.ctx, more, metric.WithAttributeSet(set))
		m.reported[key] = total
	}
}

func (m *meter) update() {
	totals, retries := m.run.Finished()
	in, out := attribute.String("mr2.direction", "in"), attribute.String("mr2.direction", "out")
	for id, f := range totals.Stages {
		stage := attribute.String("mr2.stage.name", m.run.Plan.Stages[id].Name)
		m.raise("rows", m.rows, f.RecordsIn, stage, in)
		m.raise("rows", m.rows, f.RecordsOut, stage, out)
		m.raise("bytes", m.bytes, f.BytesIn, stage, in)
		m.raise("bytes", m.bytes, f.BytesOut, stage, out)
		m.raise("spills", m.spills, f.Spills, stage)
		m.raise("spilled", m.spilled, f.SpilledBytes, stage)
	}
	m.raise("retries", m.retries, retries)
	for name, count := range totals.Counters {
		m.raise("counter", m.counters, count, attribute.String("mr2.counter.group", name.Group),
			attribute.String("mr2.counter.name", name.Name))
	}
	budget := m.run.Config.Pool
	tasks, bytes := budget.Usage()
	for state, values := range map[string][2]int64{"used": {tasks, bytes}, "limit": {int64(budget.Workers), budget.Memory}} {
		attributes := metric.WithAttributes(m.name, attribute.String("mr2.pool.state", state))
		m.workers.Record(m.ctx, values[0], attributes)
		m.memory.Record(m.ctx, values[1], attributes)
	}
}

func (m *meter) end(result *job.Result) {
	attributes := metric.WithAttributes(m.name, attribute.String("mr2.job.status", string(result.Status)))
	m.jobs.Add(m.ctx, 1, attributes)
	m.duration.Record(m.ctx, result.Elapsed.Seconds(), attributes)
}
