package lake_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
)

func (l lake) folder(name string) string { return filepath.Join(l.dir, "default.db", "t", name) }

func (l lake) expireAll() error { return iceberg.Expire(l.t.Context(), l, "default.t", 0) }

// age makes all the table's files a week old.
func (l lake) age() {
	then := time.Now().AddDate(0, 0, -7)
	OK(l.t, filepath.WalkDir(l.folder(""), func(path string, _ fs.DirEntry, _ error) error { return os.Chtimes(path, then, then) }))
}

func TestErasedRowsAreInNoFileAfterAnExpiry(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my lake")
	l := lake{lo.Must(sqlitecatalog.Open("lake", t.TempDir()+"/catalog.db", dir)), t, dir}
	l.add("a1 a2 b3 c4")
	before := l.paths()
	Fails(t, lo.T2(iceberg.Delete(t.Context(), l, "default.t")).B, "needs the option Where")
	Fails(t, lo.T2(iceberg.Delete(t.Context(), l, "default.t", iceberg.Where("lost", "=", 1))).B, `no column "lost"`)
	for _, note := range []string{"a1", "a2"} { // The second has the first's key.
		once := iceberg.JobOptions(job.IdempotencyKey("k"))
		OK(t, lo.T2(iceberg.Delete(t.Context(), l, "default.t", iceberg.Where("note", "=", note), once)).B)
	}
	OK(t, errors.Join(l.erase(3), l.erase(9)))
	Equal(t, len(lo.Intersect(before, l.paths())), 1)
	OK(t, iceberg.Expire(t.Context(), l, "default.t", time.Hour))
	Equal(t, len(l.table().Metadata().Snapshots()), 3)
	OK(t, l.expireAll())
	l.age()
	OK(t, l.expireAll())
	l.has("a2 c4")
	var stored []account
	OK(t, l.run(op.Values(pipeline.From(files.ReadParquet[account](l.folder("data")))).To(pipeline.Into(&stored))))
	Equal(t, describe(stored), "a2 c4")
}

func TestARowThatADeleteFileHidesIsErasedToo(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.add("a1 a2")
	l.deleteByPosition(spec.EqualTo(spec.Reference("ID"), int64(1)))
	before := l.paths()
	OK(t, l.erase(1))
	Equal(t, len(lo.Intersect(before, l.paths())), 0)
	l.has("a2")
}

func TestACompactionKeepsEveryValue(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for range 2 {
		OK(t, l.run(from(samples()...).To(l.sink(iceberg.Create()))))
	}
	before := fmt.Sprint(read[record.Record](l))
	OK(t, l.compact())
	Equal(t, fmt.Sprint(read[record.Record](l)), before)
	Equal(t, len(l.paths()), 1)
	head := l.head()
	OK(t, l.compact())
	Equal(t, l.head(), head)
}

func TestOnlyOldOrphansOfThisTableAreRemoved(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.add("a1")
	put := func(name string) string {
		OK(t, errors.Join(os.MkdirAll(filepath.Dir(l.folder(name)), 0o755), os.WriteFile(l.folder(name), nil, 0o644)))
		return l.folder(name)
	}
	old, staged := put("data/old.parquet"), put("data/.staging/slow.parquet")
	l.age()
	young := put("data/young.parquet")
	OK(t, l.expireAll())
	exists := func(path string, _ int) bool { return lo.T2(os.Stat(path)).B == nil }
	Equal(t, lo.Map([]string{old, staged, young}, exists), []bool{false, true, true})

	lo.Must(l.RenameTable(t.Context(), []string{"default", "t"}, []string{"default", "u"}))
	l.add("a2")
	l.age()
	Fails(t, l.expireAll(), "belongs to another table")
	OK(t, l.run(pipeline.From(iceberg.Read[account](l, "default.u")).To(pipeline.Discard())))
}

func TestASlowJobNeverListsFilesThatWereTakenForOrphans(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.add("a1")
	expire := sync.OnceFunc(func() {
		l.age()
		OK(t, l.expireAll())
	})
	slow := lake{overtaken{l.Catalog, expire}, t, l.dir}
	Fails(t, slow.run(from(accounts("a2")...).To(slow.sink())), "removed as orphans")
	l.has("a1")
}

func TestOnlyNewReadsEachAppendedRowOnce(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	copyNew := func(mode iceberg.Option, options ...iceberg.Option) error {
		rows := op.Values(pipeline.From(iceberg.Read[account](l, "default.t", append(options, iceberg.OnlyNew())...)))
		return l.run(rows.To(iceberg.Write(l, "default.copy", iceberg.Create(), mode)), job.Name("copy"))
	}
	copies := func(want string, options ...iceberg.Option) {
		t.Helper()
		OK(t, copyNew(iceberg.Option{}, options...))
		var rows []account
		OK(t, l.run(op.Values(pipeline.From(iceberg.Read[account](l, "default.copy"))).To(pipeline.Into(&rows))))
		Equal(t, describe(rows), want)
	}
	l.add("a1 a9")
	OK(t, l.erase(9))
	copies("a1")
	copies("a1")
	l.add("a2")
	OK(t, l.compact())
	l.add("a3")
	Fails(t, copyNew(iceberg.Replace()), "only new input")
	copies("a1 a2 a3")
	OK(t, errors.Join(l.compact(), l.expireAll()))
	copies("a1 a2 a3")
	l.add("a4")
	OK(t, l.erase(1))
	Fails(t, copyNew(iceberg.Option{}), "overwrite", "IgnoreChanged")
	copies("a1 a2 a3 a4", iceberg.IgnoreChanged())
	l.add("a5")
	l.add("a6")
	OK(t, l.expireAll())
	Fails(t, copyNew(iceberg.Option{}, iceberg.IgnoreChanged()), "expired")
}

func TestAJobThatReadsOnlyNewRowsCannotReplaceTheOthers(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.add("a1")
	rows := op.Values(pipeline.From(iceberg.Read[account](l, "default.t", iceberg.OnlyNew(), iceberg.IgnoreChanged())))
	OK(t, l.run(rows.To(l.sink(iceberg.Replace())), job.Name("self")))
	l.add("a2")
	Fails(t, l.run(rows.To(l.sink(iceberg.Replace())), job.Name("self")), "only new input")
	l.has("a1 a2")
}

func TestMergedManifestsKeepEveryRowAndFewFilesOfMetadata(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	rows := op.Values(pipeline.From(iceberg.Read[account](l, "default.t", iceberg.OnlyNew())))
	for i := range 20 {
		l.add("a1")
		if i%19 == 0 {
			OK(t, l.run(rows.To(iceberg.Write(l, "default.copy", iceberg.Create())), job.Name("copy")))
		}
	}
	var copied []account
	OK(t, l.run(op.Values(pipeline.From(iceberg.Read[account](l, "default.copy"))).To(pipeline.Into(&copied))))
	Equal(t, describe(copied), strings.TrimSpace(strings.Repeat("a1 ", 20)))
	Equal(t, len(lo.Must(filepath.Glob(l.folder("metadata/*.metadata.json")))), 6)
	Equal(t, len(lo.Must(l.table().CurrentSnapshot().Manifests(lo.Must(l.table().FS(t.Context()))))) < 16, true)
}
