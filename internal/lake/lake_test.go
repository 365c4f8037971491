package lake_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	_ "github.com/apache/iceberg-go/io/gocloud/s3"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/s3"
	"github.com/mr2/mr2/stage"
)

type lake struct {
	catalog.Catalog
	t   *testing.T
	dir string
}

func newLake(t *testing.T) lake { return newLakeIn(t, t.TempDir()) }

func newLakeIn(t *testing.T, dir string) lake {
	return lake{lo.Must(sqlitecatalog.Open("lake", dir+"/catalog.db", dir)), t, dir}
}

// openFixture works in a copy of one, whose locations are relative.
func openFixture(t *testing.T, name string) lake {
	dir := t.TempDir()
	OK(t, os.CopyFS(dir, os.DirFS("testdata/"+name)))
	t.Chdir(dir)
	return lake{lo.Must(sqlitecatalog.Open("lake", "catalog.db", "lake")), t, dir}
}

func newLakeOnS3(t *testing.T) lake {
	if os.Getenv("MR2_TEST_S3") == "" {
		t.Skip("it needs an S3 server: run it under .ci/cluster")
	}
	warehouse := fmt.Sprint(os.Getenv("MR2_TEST_S3"), "/lake", time.Now().UnixNano())
	return lake{lo.Must(sqlitecatalog.Open("lake", t.TempDir()+"/catalog.db", warehouse)), t, ""}
}

func (l lake) table() *table.Table {
	return lo.Must(l.LoadTable(l.t.Context(), []string{"default", "t"}))
}

func from[T any](rows ...T) pipeline.Builder[stage.None, T] {
	return op.Values(pipeline.From(pipeline.Slice(rows)))
}

func (l lake) run(p pipeline.Pipeline, options ...job.Option) error {
	return lo.T2(job.Run(l.t.Context(), p, append(options, job.Storage(s3.Storage()))...)).B
}

func (l lake) sink(options ...iceberg.Option) pipeline.Sink {
	return iceberg.Write(l, "default.t", options...)
}

func read[T any](l lake, options ...iceberg.Option) (rows []T) {
	l.t.Helper()
	OK(l.t, l.run(op.Values(pipeline.From(iceberg.Read[T](l, "default.t", options...))).To(pipeline.Into(&rows))))
	return rows
}

type sale struct {
	N  int64
	At time.Time
}

func onDay(n int64) sale { return sale{n, time.Unix(n/10*86400+n, 0).UTC()} }

func (l lake) numbers(options ...iceberg.Option) []int64 {
	return slices.Sorted(slices.Values(lo.Map(read[sale](l, options...), func(s sale, _ int) int64 { return s.N })))
}

func TestModesSnapshotsAndPruning(t *testing.T) {
	t.Run("local", func(t *testing.T) { testModes(t, newLake(t)) })
	t.Run("s3", func(t *testing.T) { testModes(t, newLakeOnS3(t)) })
}

func testModes(t *testing.T, l lake) {
	Fails(t, l.run(from(onDay(1)).To(l.sink())), "option Create")
	Fails(t, l.run(from(onDay(1)).To(l.sink(iceberg.Create("day(n)")))), "day(n)", "fits none")
	OK(t, l.run(from(onDay(1), onDay(11), onDay(21)).To(l.sink(iceberg.Create("day(at)")))))
	first := l.table().CurrentSnapshot()
	OK(t, l.run(from(onDay(2), onDay(12)).To(l.sink(iceberg.Create()))))
	for want, option := range map[string]iceberg.Option{
		"3 of 5": iceberg.Where("at", "<", "1970-01-02"),
		"4 of 5": iceberg.Where("n", "=", 12, 13),
	} {
		Fails(t, errors.New(lo.Must(job.Run(t.Context(), pipeline.From(iceberg.Read[sale](l, "default.t", option)).
			To(pipeline.Discard()), job.Storage(s3.Storage()))).Plan), "manifests: "+want)
	}
	Equal(t, l.numbers(iceberg.Where("n", ">", 2), iceberg.Where("n", "!=", 12)), []int64{11, 21})
	OK(t, l.run(from(onDay(13), onDay(33)).To(l.sink(iceberg.ReplacePartitions()))))
	Equal(t, l.numbers(), []int64{1, 2, 13, 21, 33})
	OK(t, l.run(from(onDay(4)).To(l.sink(iceberg.Replace()))))
	Equal(t, l.numbers(), []int64{4})
	OK(t, l.run(from[sale]().To(l.sink(iceberg.Replace()))))
	Equal(t, [][]int64{l.numbers(), l.numbers(iceberg.AtSnapshot(first.SnapshotID)),
		l.numbers(iceberg.AtTime(time.UnixMilli(first.TimestampMs)))}, [][]int64{nil, {1, 11, 21}, {1, 11, 21}})
	Fails(t, l.run(pipeline.From(iceberg.Read[sale](l, "default.t", iceberg.AtTime(time.Unix(0, 0)))).
		To(pipeline.Discard())), "no snapshot")

	storage := iceberg.JobOptions(job.Storage(s3.Storage()))
	OK(t, l.run(from(onDay(1), onDay(2), onDay(3)).To(l.sink())))
	OK(t, l.run(from(onDay(2), onDay(4)).To(l.sink(iceberg.Upsert("n")))))
	lo.Must(iceberg.Delete(t.Context(), l, "default.t", iceberg.Where("n", "=", 3), storage))
	lo.Must(iceberg.Compact(t.Context(), l, "default.t", storage))
	OK(t, l.expireAll())
	Equal(t, l.numbers(), []int64{1, 2, 4})
}

func TestColumnsAreFoundByTheirIDs(t *testing.T) {
	type before struct {
		A, B *int32
		In   struct{ X int }
	}
	type after struct {
		A, B, C *int64
		In      struct {
			Renamed int
			Y       *string
		}
	}
	l := newLake(t)
	OK(t, l.run(from(before{A: new(int32(1)), B: new(int32(2)), In: struct{ X int }{3}}).To(l.sink(iceberg.Create()))))
	first := l.table().CurrentSnapshot().SnapshotID
	for _, change := range []func(*table.UpdateSchema){
		func(u *table.UpdateSchema) {
			u.DeleteColumn([]string{"B"}).RenameColumn([]string{"In", "X"}, "renamed")
		},
		func(u *table.UpdateSchema) { u.RenameColumn([]string{"A"}, "B") },
	} {
		transaction := l.table().NewTransaction()
		update := transaction.UpdateSchema(true, false)
		change(update)
		OK(t, update.Commit())
		lo.Must(transaction.Commit(t.Context()))
	}
	added := after{A: new(int64(5))}
	added.In.Y = new("y")
	Fails(t, l.run(from(added).To(l.sink())), "A is not among", "AddColumns")
	OK(t, l.run(from(added).To(l.sink(iceberg.AddColumns()))))
	old := after{B: new(int64(1))}
	old.In.Renamed = 3
	Equal(t, read[after](l), []after{old, added})
	Equal(t, fmt.Sprint(read[record.Record](l, iceberg.AtSnapshot(first))), "[(1, 2, map[X:3])]")
	Fails(t, l.run(pipeline.From(iceberg.Read[struct{ C int64 }](l, "default.t")).To(pipeline.Discard())), `column "C"`, "NULL")
	Fails(t, l.run(from(struct{ In *struct{ Renamed int } }{}).To(l.sink())), `column "In"`, "required")
}

func TestDeletedRowsAreNeverReturned(t *testing.T) {
	l := newLake(t)
	OK(t, l.run(from(onDay(1), onDay(2)).To(l.sink(iceberg.Create()))))
	transaction := l.table().NewTransaction()
	OK(t, errors.Join(transaction.SetProperties(spec.Properties{"write.delete.mode": "merge-on-read"}),
		transaction.Delete(t.Context(), spec.EqualTo(spec.Reference("N"), int64(1)), nil)))
	lo.Must(transaction.Commit(t.Context()))
	Equal(t, l.numbers(), []int64{2})
}

func TestConcurrentCommitsLoseAndRepeatNothing(t *testing.T) {
	l := newLake(t)
	var jobs errgroup.Group
	for i := range int64(6) {
		jobs.Go(func() error {
			return l.run(from(onDay(i/2)).To(l.sink(iceberg.Create())), job.IdempotencyKey(fmt.Sprint(i/2)))
		})
	}
	OK(t, jobs.Wait())
	Equal(t, []any{l.numbers(), len(Tree(t, l.dir+"/default.db/t/data"))}, []any{[]int64{0, 1, 2}, 3})
	overtaken := op.Filter(op.Values(pipeline.From(iceberg.Read[sale](l, "default.t"))), func(s sale) bool {
		return s.N > 0 ||
			l.run(from(onDay(3)).To(l.sink())) != nil
	})
	Equal(t, []any{errors.Is(l.run(overtaken.To(l.sink(iceberg.Replace()))), job.ErrConflict), l.numbers()},
		[]any{true, []int64{0, 1, 2, 3}})
}
