//go:build cgo

package duckdb_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	"github.com/mr2/mr2/internal/testing/model"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/stream"
	"github.com/mr2/mr2/table"
)

func TestMain(m *testing.M) { Main(m, "100") }

func TestRandomChainsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model.Check(t, sqlmode.Use(rapid.SampledFrom([]sqlmode.Mode{sqlmode.SQL, sqlmode.Hybrid}).
			Draw(t, "mode")), ForceSpills(rapid.Bool().Draw(t, "spills")))
	})
}

func TestKeysThatOnlyStructsHaveSortAlike(t *testing.T) {
	type inner struct{ A int8 }
	type key struct {
		Big   uint64
		Bytes []byte
		Pair  [2]float32
		Inner *inner
		Odd   string `mr2:"a\"; DROP"`
	}
	keys := lo.Times(200, func(i int) key {
		return key{
			uint64(i%2) << 63, [][]byte{nil, {}, {0}, {0xFF}}[i%4], [2]float32{float32(i%3 - 1), 0}, []*inner{nil, {-1}, {1}}[i%7%3],
			fmt.Sprint(i % 5),
		}
	})
	sorted := pipeline.AddMapper(pipeline.From(pipeline.Slice(keys)),
		stage.MapFunc(func(c *stage.Context[key, int64], i int64, k key) error { return c.Emit(k, i) })).
		SortBy(sortorder.Desc("Inner"), sortorder.Desc("Bytes")).AddReducer(stage.NewIdentityReducer)
	got, err := job.Collect(t.Context(), sorted, sqlmode.Use(sqlmode.SQL))
	OK(t, err)
	Equal(t, got, lo.Must(job.Collect(t.Context(), sorted)))
}

func sorting(rows pipeline.Source[string], each func(stage.Task) error) pipeline.Builder[string, int64] {
	return pipeline.AddMapper(pipeline.From(rows), stage.MapFunc(func(c *stage.Context[string, int64], i int64, row string) error {
		c.Counter("g", "rows").Add(1)
		return errors.Join(each(c), c.Emit(row, i))
	})).AddReducer(stage.NewIdentityReducer)
}

func nothing(stage.Task) error { return nil }

func TestTheOptionWinsOverTheJobAndTheJobOverTheWarehouse(t *testing.T) {
	w := Warehouse(t, "create table t (s string);"+Upload(t, "t", "b\na")+"setproject odps.mr.run.mode=SQL")
	p := sorting(table.Read[string](w, "t"), nothing).To(pipeline.Discard())
	engine := func(p pipeline.Pipeline, mode sqlmode.Mode) string {
		return lo.Must(job.Run(t.Context(), p, sqlmode.Use(mode))).Engine
	}
	asLot := p.Set("odps.mr.run.mode", "lot")
	Equal(t, []string{engine(p, sqlmode.BySetting), engine(asLot, sqlmode.BySetting), engine(asLot, sqlmode.Hybrid)},
		[]string{"sql", "lot", "sql"})
	_, err := job.Run(t.Context(), p)
	Fails(t, err, "sqlmode.Use")
	_, err = job.Run(t.Context(), p.Set("odps.mr.run.mode", "fast"))
	Fails(t, err, "expected lot, sql or hybrid")

	const sql = `SELECT encode(record) AS record FROM shuffle_3() ORDER BY reducer, encode("k_key") ASC NULLS FIRST, task, "position"`
	Fails(t, errors.New(lo.Must(p.Explain())), sql)
	Fails(t, errors.New(lo.Must(sqlmode.Explain(t.Context(), p))), sql, "Order By")
	Fails(t, errors.New(lo.Must(job.Run(t.Context(), p, sqlmode.Use(sqlmode.SQL))).String()), "engine sql", sql, "Order By", "PARQUET")
}

func TestSecondarySortAndStreamsNeedTheirSettings(t *testing.T) {
	for setting, p := range map[string]pipeline.Pipeline{
		"odps.mr.sql.group.enable": sorting(pipeline.Slice([]string{"a"}), nothing).GroupBy().AddReducer(stage.NewIdentityReducer).
			To(pipeline.Discard()),
		"odps.mr.sql.stream.enable": stream.Conf{
			Inputs: []pipeline.Source[record.Record]{pipeline.Slice[record.Record](nil)}, Mapper: []string{"go", "version"},
			Reducer: []string{"sort"}, Output: pipeline.Discard(),
		}.Pipeline(),
	} {
		_, err := job.Run(t.Context(), p, sqlmode.Use(sqlmode.SQL))
		Fails(t, err, setting)
		result := lo.Must(job.Run(t.Context(), p, sqlmode.Use(sqlmode.Hybrid)))
		Fails(t, errors.New(result.Engine+result.EngineReason), "lot", setting)
		Equal(t, lo.Must(job.Run(t.Context(), p.Set(setting, "true"), sqlmode.Use(sqlmode.SQL))).Engine, "sql")
	}
}

func TestHybridFallsBackOnlyWhenItIsSafe(t *testing.T) {
	rows, out, scratch := lo.Times(50_000, strconv.Itoa), t.TempDir(), t.TempDir()
	run := func(source pipeline.Source[string], each func(stage.Task) error) (*job.Result, error) {
		// DuckDB cannot sort in so little memory.
		return job.Run(t.Context(), sorting(source, each).
			To(files.WriteTSV(out, files.Append())), sqlmode.Use(sqlmode.Hybrid), job.Memory(1<<20), job.Scratch(scratch))
	}
	_, err := run(pipeline.Seq(slices.Values(rows)), nothing)
	Fails(t, err, "Out of Memory", "cannot fall back")
	result, err := run(pipeline.Slice(rows), func(stage.Task) error { return io.ErrNoProgress })
	Equal(t, []any{errors.Is(err, io.ErrNoProgress), result.Engine}, []any{true, "sql"})
	result, err = run(pipeline.Slice(rows), nothing)
	OK(t, err)
	Fails(t, errors.New(result.Engine+result.EngineReason), "lot", "Out of Memory")
	Equal(t, []int{int(result.Counters["g"]["rows"]), len(Tree(t, out)), strings.Count(Tree(t, out)["part-00000.tsv"], "\n")},
		[]int{len(rows), 2, len(rows)})
	Equal(t, Tree(t, scratch), nil)
}

func TestKillingStopsAQuery(t *testing.T) {
	endless := sqlmode.Query[int64](Warehouse(t, ""), "SELECT count(*) FROM range(1000000000000000) WHERE hash(range) = 0")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	result, err := job.Run(ctx, pipeline.From(endless).To(pipeline.Discard()), sqlmode.Use(sqlmode.Hybrid))
	Equal(t, []any{err.Error(), result.Status, result.Engine}, []any{context.DeadlineExceeded.Error(), job.StatusKilled, "sql"})
}

func TestRunningOutOfMemoryOnLongValuesIsAnError(t *testing.T) {
	rows := lo.Times(3000, func(i int) string { return strings.Repeat(strconv.Itoa(i), 200) })
	for _, memory := range []int64{1 << 20, 2 << 20, 4 << 20} {
		_, err := job.Collect(t.Context(), sorting(pipeline.Slice(rows), nothing), sqlmode.Use(sqlmode.SQL), job.Memory(memory))
		Fails(t, err, "Out of Memory")
	}
}

func TestAFilterKeepsNaN(t *testing.T) {
	w := Warehouse(t, "create table t (d double);"+Upload(t, "t", "1\nNaN\n2"))
	for _, condition := range []string{"d > 5", "d = 'NaN'::double"} {
		var rows []float64
		OK(t, lo.T2(job.Run(t.Context(), pipeline.AddMapper(pipeline.From(sqlmode.Query[float64](w, "select d from t where "+condition)),
			stage.NewValuesMapper).To(pipeline.Into(&rows)), sqlmode.Use(sqlmode.SQL))).B)
		Equal(t, fmt.Sprint(rows), "[NaN]")
	}
}
