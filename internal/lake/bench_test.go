package lake_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

var (
	benchRows   = flag.Int64("lake.rows", 500_000, "the rows of a benchmark's table, such as 50000000")
	benchNights = flag.Int("lake.nights", 40, "the nights of BenchmarkALongLife, such as 1000")
	benchFiles  = flag.Int("lake.files", 100, "the files that each of those nights loads with files.OnlyNew")
)

const benchPartitions = 100

type event struct {
	ID, Part, Percentile, Cents int64
	Customer                    string
}

type benchLake struct {
	catalog.Catalog
	b   *testing.B
	dir string
}

func newBenchLake(b *testing.B) benchLake {
	dir := b.TempDir()
	return benchLake{lo.Must(sqlitecatalog.Open("lake", dir+"/catalog.db", dir)), b, dir}
}

// timed returns the seconds of a job.
func (l benchLake) timed(p pipeline.Pipeline, options ...job.Option) float64 {
	return lo.Must(job.Run(l.b.Context(), p, options...)).Elapsed.Seconds()
}

func (l benchLake) sink(options ...iceberg.Option) pipeline.Sink {
	return iceberg.Write(l, "default.t", options...)
}

func (l benchLake) rows() pipeline.Builder[int64, event] {
	return pipeline.From(iceberg.Read[event](l, "default.t"))
}

// events returns the first n of a partition.
func events(part, n int64) []event {
	return lo.Times(int(n), func(i int) event {
		id := part**benchRows + int64(i)
		return event{id, part, id % 100, id * 7919 % 100_000, fmt.Sprint("customer ", id%10_007)}
	})
}

func (l benchLake) load() {
	for part := range int64(benchPartitions) {
		l.timed(from(events(part, *benchRows/benchPartitions)...).To(l.sink(iceberg.Create("Part"))))
	}
	lo.Must(iceberg.Compact(l.b.Context(), l, "default.t"))
}

func BenchmarkAnUpsertAgainstAFullRewrite(b *testing.B) {
	l := newBenchLake(b)
	l.load()
	changes := from(events(42, min(10_000, *benchRows/benchPartitions))...)
	var upsert, rewrite float64
	for b.Loop() {
		upsert += l.timed(changes.To(l.sink(iceberg.Upsert("ID"))))
		rewrite += l.timed(op.Values(l.rows()).To(l.sink(iceberg.Replace())))
	}
	b.ReportMetric(upsert/rewrite, "upsert/rewrite")
}

func BenchmarkReadingWithOnePercentDeleted(b *testing.B) {
	l := newBenchLake(b)
	l.load()
	t := lo.Must(l.LoadTable(b.Context(), []string{"default", "t"}))
	whole := pipeline.From(iceberg.Read[event](l, "default.t", iceberg.AtSnapshot(t.CurrentSnapshot().SnapshotID)))
	tx := t.NewTransaction()
	OK(b, deleteByPosition(b.Context(), tx, spec.EqualTo(spec.Reference("Percentile"), int64(7))))
	lo.Must(tx.Commit(b.Context()))
	var with, without float64
	for b.Loop() {
		without += l.timed(whole.To(pipeline.Discard()))
		with += l.timed(l.rows().To(pipeline.Discard()))
	}
	b.ReportMetric(with/without, "deleted/whole")
}

// arrivals returns a night's new rows.
func (l benchLake) arrivals(number int) pipeline.Builder[stage.None, event] {
	rows := events(int64(number), int64(*benchFiles))
	inbox := filepath.Join(l.dir, "inbox")
	OK(l.b, os.RemoveAll(inbox))
	OK(l.b, os.Mkdir(inbox, 0o777))
	for i := range *benchFiles {
		OK(l.b, os.WriteFile(fmt.Sprintf("%s/%d-%d.json", inbox, number, i), lo.Must(json.Marshal(rows[i])), 0o666))
	}
	return op.Values(pipeline.From(files.ReadJSON[event](inbox, files.OnlyNew())))
}

// night appends, copies what is new, compacts and expires. It returns its seconds, and the bytes of both tables' metadata.
func (l benchLake) night(number int) (seconds, metadata float64) {
	arrivals := l.arrivals(number)
	start, ctx := time.Now(), l.b.Context()
	l.timed(arrivals.To(l.sink(iceberg.Create())), job.Name("load"))
	fresh := op.Values(pipeline.From(iceberg.Read[event](l, "default.t", iceberg.OnlyNew())))
	l.timed(fresh.To(iceberg.Write(l, "default.copy", iceberg.Create())), job.Name("copy"))
	for _, name := range []string{"default.t", "default.copy"} {
		lo.Must(iceberg.Compact(ctx, l, name))
		OK(l.b, iceberg.Expire(ctx, l, name, 0))
	}
	return time.Since(start).Seconds(), l.sizeOf("*/metadata")
}

// sizeOf returns the bytes in the folders of the namespace that match a pattern.
func (l benchLake) sizeOf(pattern string) float64 {
	paths := lo.Must(filepath.Glob(l.dir + "/default.db/" + pattern + "/*"))
	return lo.SumBy(paths, func(path string) float64 { return float64(lo.Must(os.Stat(path)).Size()) })
}

// BenchmarkALongLife compares the last six nights with the six up to the tenth.
func BenchmarkALongLife(b *testing.B) {
	for b.Loop() {
		l := newBenchLake(b)
		seconds, metadata := lo.Unzip2(lo.Times(max(10, *benchNights), func(n int) lo.Tuple2[float64, float64] {
			return lo.T2(l.night(n))
		}))
		growth := func(nights []float64) float64 { return lo.Sum(nights[len(nights)-6:]) / lo.Sum(nights[4:10]) }
		b.ReportMetric(growth(seconds), "time-growth")
		b.ReportMetric(growth(metadata), "metadata-growth")
		b.ReportMetric(lo.LastOrEmpty(seconds), "last-night-s")
		b.ReportMetric(lo.LastOrEmpty(metadata)/1024, "last-night-KiB")
		b.ReportMetric(l.sizeOf(".mr2-ledger-*")/float64(len(seconds)**benchFiles), "shelved-B/file")
	}
}
