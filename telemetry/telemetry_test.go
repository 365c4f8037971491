package telemetry_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/samber/lo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/pipelinetest"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/telemetry"
)

func counted() pipeline.Pipeline {
	return pipeline.From(pipeline.Slice([]int{1, 2, 3})).AddMapper(stage.MapFunc(func(c *stage.Context[int64, int], at int64, n int) error {
		c.Counter("numbers", "sum").Add(int64(n))
		return c.Emit(at, n)
	})).Named("count").AddReducer(stage.NewIdentityReducer).To(pipeline.Discard())
}

func TestSpansNestAndMetricsCountARetriedTaskOnce(t *testing.T) {
	spans, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	ctx, _ := traces.Tracer("").Start(t.Context(), "request")
	lo.Must(job.Run(ctx, counted(), job.Name("n"), job.Retries(1), job.Memory(8<<20), ForceSpills(true), pipelinetest.FailOnce("count", 0),
		telemetry.Use(traces, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))))
	names := lo.Associate(spans.Started(), func(s sdktrace.ReadWriteSpan) (string, string) {
		return s.SpanContext().SpanID().String(), s.Name()
	})
	Equal(t, lo.Associate(spans.Ended(), func(s sdktrace.ReadOnlySpan) (string, string) {
		return s.Name(), names[s.Parent().SpanID().String()]
	}),
		map[string]string{
			"mr2 job n":       "request",
			"slice":           "mr2 job n",
			"count":           "mr2 job n",
			"IdentityReducer": "mr2 job n",
			"discard":         "mr2 job n",
		})

	var collected metricdata.ResourceMetrics
	OK(t, reader.Collect(ctx, &collected))
	values := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		sum, _ := m.Data.(metricdata.Sum[int64])
		gauge, _ := m.Data.(metricdata.Gauge[int64])
		for _, point := range append(sum.DataPoints, gauge.DataPoints...) {
			values[fmt.Sprint(m.Name, lo.Map(point.Attributes.ToSlice(), func(a attribute.KeyValue, _ int) string {
				return a.Value.AsString()
			}))] = point.Value
		}
	}
	want := map[string]int64{
		"mr2.jobs[n succeeded]":      1,
		"mr2.rows[out n count]":      3,
		"mr2.retries[n]":             1,
		"mr2.counter[numbers sum n]": 6,
		"mr2.spills[n count]":        1,

		"mr2.pool.memory[n limit]": 8 << 20,
		"mr2.pool.memory[n used]":  0,
		"mr2.pool.workers[n used]": 0,
	}
	Equal(t, lo.PickByKeys(values, lo.Keys(want)), want)
}

func ExampleUse() {
	spans := tracetest.NewSpanRecorder()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	_, _ = job.Run(context.Background(), counted(), job.Name("nightly"), telemetry.Use(traces, nil), pipelinetest.FailOnce("count", 0))
	for _, span := range spans.Ended() {
		fmt.Println(span.Name(), span.Status().Code == codes.Error)
	}
	// Output:
	// slice true
	// mr2 job nightly true
}
