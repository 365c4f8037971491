package warehouse_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func rowsOf[T any](rows ...T) pipeline.Builder[stage.None, T] { return values(pipeline.Slice(rows)) }

func values[T any](source pipeline.Source[T]) pipeline.Builder[stage.None, T] {
	return pipeline.AddMapper(pipeline.From(source), stage.NewValuesMapper)
}

func run(t *testing.T, p pipeline.Pipeline, options ...job.Option) error {
	_, err := job.Run(t.Context(), p, options...)
	return err
}

func read[T any](t *testing.T, w *table.Warehouse, name string, options ...table.Option) (rows []T) {
	t.Helper()
	OK(t, run(t, values(table.Read[T](w, name, options...)).To(pipeline.Into(&rows))))
	return rows
}

func dataFiles(t *testing.T) []string {
	return lo.Reject(lo.Keys(Tree(t, os.Getenv("MR2_WAREHOUSE"))), func(name string, _ int) bool {
		return strings.HasPrefix(name, "_catalog/")
	})
}

type sale struct {
	N         int64
	Day, Shop string
}

const sales = "create table sales (n bigint) partitioned by (day string, shop string);"

func TestPartitionsAreChosenAndOverwrittenOneByOne(t *testing.T) {
	w := Warehouse(t, sales)
	write := func(options []table.Option, rows ...sale) {
		OK(t, run(t, rowsOf(rows...).To(table.Write(w, "sales", append(options, table.Dynamic())...))))
	}
	write(nil, sale{1, "01", "a"}, sale{2, "01", "b"}, sale{3, "1", "a"})
	write(nil, sale{4, "01", "b"})
	write([]table.Option{table.Append()}, sale{5, "1", "a"})
	Equal(t, read[sale](t, w, "sales"), []sale{{1, "01", "a"}, {4, "01", "b"}, {3, "1", "a"}, {5, "1", "a"}})
	Equal(t, read[int64](t, w, "sales", table.In(table.Partition{"SHOP": "a"}), table.In(table.Partition{"day": "1"})), []int64{1, 3, 5})
	Equal(t, read[int64](t, w, "sales", table.Where(func(p table.Partition) bool { return p["shop"] > "a" })), []int64{4})

	OK(t, run(t, rowsOf[int64]().To(table.Write(w, "sales", table.In(table.Partition{"day": "1", "shop": "a"})))))
	OK(t, w.DropPartitions(t.Context(), "sales", table.Partition{"day": "01"}))
	Equal(t, Script(t, w, "show partitions sales; read sales"), "day=1/shop=a\n")
	Equal(t, dataFiles(t), nil)
	OK(t, w.Drop(t.Context(), "SALES"))
	Equal(t, dataFiles(t), nil)
}

func TestPartitionValuesKeepTheirText(t *testing.T) {
	w := Warehouse(t, sales)
	days := []string{"x/y", "x%2Fy", "k=v", "09:30", "a b", "日本", "", "null", "_SUCCESS", "..", "\xff", "__HIVE_DEFAULT_PARTITION__"}
	OK(t, run(t, rowsOf(lo.Map(days, func(day string, i int) sale { return sale{int64(i), day, "s"} })...).
		To(table.Write(w, "sales", table.Dynamic()))))
	seen := stage.MapFunc(func(c *stage.Context[int64, string], _, n int64) error {
		return c.Emit(n, c.Input().Partition()["day"])
	})
	for i, day := range days {
		got, err := job.Collect(t.Context(),
			pipeline.AddMapper(pipeline.From(table.Read[int64](w, "sales", table.In(table.Partition{"day": day}))), seen))
		OK(t, err)
		Equal(t, got, []pipeline.Pair[int64, string]{{Key: int64(i), Value: day}})
	}
	err := run(t, rowsOf(struct{ N, Day, Shop *int64 }{}).To(table.Write(w, "sales", table.Dynamic())))
	Fails(t, err, `"day" is NULL`)
}

// paused reads t in one task for each file, and calls meanwhile from the first.
func paused(w *table.Warehouse, meanwhile func()) pipeline.Builder[stage.None, int64] {
	once := sync.OnceFunc(meanwhile)
	return pipeline.AddMapper(pipeline.From(table.Read[int64](w, "t")),
		stage.MapFunc(func(c *stage.Context[stage.None, int64], _, n int64) error {
			once()
			return c.Emit(stage.None{}, 10*n)
		}))
}

func TestAJobReadsOneSnapshot(t *testing.T) {
	w := Warehouse(t, "create table t (n bigint); create table u (n bigint);"+Upload(t, "t", "1")+Upload(t, "t", "2"))
	OK(t, run(t, paused(w, func() {
		OK(t, run(t, rowsOf[int64](9).To(table.Write(w, "t"))))
		visible, _ := filepath.Glob(filepath.Join(os.Getenv("MR2_WAREHOUSE"), "t", "*.parquet"))
		Equal(t, len(visible), 1)
	}).To(table.Write(w, "u")), job.Workers(1)))
	Equal(t, Script(t, w, "read u; read t"), "10\n20\n9\n")
	Equal(t, len(dataFiles(t)), 3)
	OK(t, run(t, paused(w, func() {}).To(table.Write(w, "t"))))
	Equal(t, Script(t, w, "read t"), "90\n")
}

func TestOverwritingWhatAnotherChangedIsAConflict(t *testing.T) {
	w := Warehouse(t, "create table t (n bigint); create table u (n bigint);"+Upload(t, "t", "1"))
	out := filepath.Join(t.TempDir(), "out")
	rows := paused(w, func() { Script(t, w, Upload(t, "t", "2")) })
	err := run(t, pipeline.Together(rows.To(table.Write(w, "u")), rows.To(table.Write(w, "t")), rows.To(files.WriteTSV(out))))
	Equal(t, errors.Is(err, table.ErrConflict), true)
	Equal(t, Script(t, w, "read t; read u"), "1\n2\n")
	Equal(t, Tree(t, out), nil)

	err = run(t, paused(w, func() { Script(t, w, "drop table u; create table u (n bigint)") }).To(table.Write(w, "u")))
	Fails(t, err, "conflict: table u was dropped")
}

func TestConcurrentAppendsLoseNothing(t *testing.T) {
	w := Warehouse(t, "create table t (n bigint)")
	errs := make([]error, 12)
	var jobs sync.WaitGroup
	for i := range errs {
		jobs.Go(func() { errs[i] = run(t, rowsOf(i).To(table.Write(w, "t", table.Append()))) })
	}
	jobs.Wait()
	OK(t, errors.Join(errs...))
	Equal(t, slices.Sorted(slices.Values(read[int](t, w, "t"))), lo.Range(12))
}

func TestATaskReadsOnlyDeclaredResources(t *testing.T) {
	w := Warehouse(t,
		sales+Upload(t, "sales/day=1,shop=a", "1\n2")+Upload(t, "sales/day=2,shop=a", "3")+"add table sales partition (day='1') as first")
	text := strings.Repeat("a line\n", 30_000)
	OK(t, w.PutFile(t.Context(), "Notes.txt", strings.NewReader(text)))
	notes, first := table.NewFileResource(w, "notes.TXT"), table.NewRowsResource[int64](w, "first")
	var got []string
	p := pipeline.AddMapper(rowsOf(0), stage.MapFunc(func(c *stage.Context[stage.None, string], _ stage.None, _ int) error {
		file, err := notes.Open(c)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(file)
		return errors.Join(err, c.Emit(stage.None{}, string(data)),
			c.Emit(stage.None{}, fmt.Sprint(slices.Collect(first.All(c)), slices.Collect(first.All(c)))))
	})).To(pipeline.Into(&got))
	OK(t, run(t, p.Using(notes, first)))
	Equal(t, got, []string{text, "[1 2] [1 2]"})
	Fails(t, run(t, p.Using(notes)), `"first" was not declared`)
	Fails(t, run(t, p.Using(table.NewFileResource(w, "first"), table.NewRowsResource[int64](w, "none"))), "it is a table",
		`"none" does not exist`)
}

func TestAJobsSettingWinsOverTheWarehouses(t *testing.T) {
	w := Warehouse(t, "create table t (s string); setproject a=project; setproject b = project")
	p := pipeline.AddMapper(rowsOf(0), stage.MapFunc(func(c *stage.Context[string, stage.None], _ stage.None, _ int) error {
		return c.Emit(c.Setting("a")+" "+c.Setting("b"), stage.None{})
	})).To(table.Write(w, "t"))
	OK(t, run(t, p.Set("b", "job")))
	Equal(t, Script(t, w, "read t"), "project job\n")
}

func BenchmarkListAndPruneTenThousandPartitions(b *testing.B) {
	w := Warehouse(b, sales)
	rows := lo.Times(10_000, func(i int) sale { return sale{int64(i), fmt.Sprint(i / 100), fmt.Sprint(i % 100)} })
	_, err := job.Run(b.Context(), rowsOf(rows...).To(table.Write(w, "sales", table.Dynamic())))
	OK(b, err)
	for b.Loop() {
		partitions, err := w.Partitions(b.Context(), "sales")
		OK(b, err)
		got, err := job.Collect(b.Context(), values(table.Read[int64](w, "sales", table.In(partitions[9_999]))))
		OK(b, err)
		Equal(b, len(got), 1)
	}
}
