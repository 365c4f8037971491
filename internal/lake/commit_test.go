package lake_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/iceberg"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

// alter commits what another engine would.
func (l lake) alter(change func(*table.Transaction) error) {
	l.t.Helper()
	tx := l.table().NewTransaction()
	OK(l.t, change(tx))
	OK(l.t, lo.T2(tx.Commit(l.t.Context())).B)
}

func (l lake) head() int64 { return l.table().CurrentSnapshot().SnapshotID }

// moveTo makes any snapshot the current one, as a rollback does.
func (l lake) moveTo(snapshot int64) {
	update := table.NewSetSnapshotRefUpdate(table.MainBranch, snapshot, table.BranchRef, -1, -1, -1)
	OK(l.t, lo.T3(l.CommitTable(l.t.Context(), l.table().Identifier(), nil, []table.Update{update})).C)
}

func (l lake) expire() {
	l.alter(func(tx *table.Transaction) error {
		return tx.ExpireSnapshots(table.WithRetainLast(1), table.WithOlderThan(0))
	})
	Equal(l.t, len(l.table().Metadata().Snapshots()), 1)
}

func TestKeysFollowARollbackAndOutliveAnExpiry(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	load := func(want []int64, days ...int64) {
		t.Helper()
		for _, n := range days {
			OK(t, l.run(from(onDay(n)).To(l.sink(iceberg.Create())), job.IdempotencyKey(fmt.Sprint(n))))
		}
		Equal(t, l.numbers(), want)
	}
	load([]int64{1}, 1)
	first := l.head()
	load([]int64{1, 2, 3}, 2, 3)
	third := l.head()
	l.moveTo(first)
	load([]int64{1, 2, 4}, 1, 2, 4, 2)
	l.moveTo(third)
	load([]int64{1, 2, 3}, 2, 3)

	load([]int64{1, 2, 3, 4}, 4)
	l.moveTo(third)
	OK(t, l.run(from(onDay(5)).To(l.sink())))
	l.expire()
	load([]int64{1, 2, 3, 4, 5}, 1, 2, 3, 4)
	OK(t, l.run(from(onDay(6)).To(l.sink())))
	l.expire()
	load([]int64{1, 2, 3, 4, 5, 6, 7}, 4, 7, 1)
	Equal(t, strings.Count(l.table().Properties()["mr2.ledger-history.1"], "snapshot"), 1)
}

func TestInputsFollowARollback(t *testing.T) {
	t.Parallel()
	l, inbox := newLake(t), t.TempDir()
	load := func(name, lines string) {
		OK(t, os.WriteFile(inbox+"/"+name, []byte(lines), 0o666))
		rows := op.Map(op.Values(pipeline.From(files.ReadTSV[int64](inbox, files.OnlyNew()))), onDay)
		OK(t, l.run(rows.To(l.sink(iceberg.Create())), job.Name("nightly")))
	}
	load("a", "1\n")
	first := l.head()
	load("b", "2\n")
	l.moveTo(first)
	load("c", "3\n")
	load("no rows", "")
	l.expire()
	load("d", "4\n")
	Equal(t, l.numbers(), []int64{1, 2, 3, 4})
}

func TestAFailedJobLeavesNoTableAndNoColumn(t *testing.T) {
	t.Parallel()
	type wider struct {
		N     int64
		At    time.Time
		Extra *string
	}
	l := newLake(t)
	for _, c := range []catalog.Catalog{l.Catalog, l} { // Only the first tells where a table would go.
		sink := iceberg.Write(c, "default.t", iceberg.Create("day(at)"), iceberg.AddColumns())
		failing := op.Filter(from(wider{}), func(wider) bool { panic("it broke") }).To(sink)
		Fails(t, l.run(failing), "it broke")
		Equal(t, lo.Must(l.CheckTableExists(t.Context(), []string{"default", "t"})), false)

		OK(t, l.run(from(onDay(1)).To(sink)))
		before := l.table().MetadataLocation()
		Fails(t, l.run(failing), "it broke")
		Equal(t, l.table().MetadataLocation(), before)

		OK(t, l.run(from(wider{2, onDay(2).At, new("x")}).To(sink)))
		Equal(t, read[wider](l), []wider{{1, onDay(1).At, nil}, {2, onDay(2).At, new("x")}})
		OK(t, l.DropTable(t.Context(), []string{"default", "t"}))
	}
}

func TestColumnsThatAnotherJobAddsMeanwhileAreNotMixedUp(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	sink := iceberg.Write(l.Catalog, "default.t", iceberg.Create(), iceberg.AddColumns())
	type a struct{ A *int }
	type b struct{ B *int }
	type c struct{ C *int }
	overtaken := func(other pipeline.Pipeline) error {
		return l.run(op.Filter(from(a{new(1)}), func(a) bool { return l.run(other) == nil }).To(sink))
	}
	Equal(t, errors.Is(overtaken(from(b{new(2)}).To(sink)), job.ErrConflict), true)
	Equal(t, errors.Is(overtaken(from(c{new(3)}).To(sink)), job.ErrConflict), true)
	OK(t, overtaken(from(a{new(4)}).To(sink)))
	Equal(t, read[a](l), []a{{}, {}, {new(4)}, {new(1)}})
}

func TestANarrowerStructInsideAColumnIsRefused(t *testing.T) {
	t.Parallel()
	type wide struct{ In []struct{ X, Y *int } }
	type narrow struct{ In []struct{ X *int } }
	l := newLake(t)
	OK(t, l.run(from(wide{}).To(l.sink(iceberg.Create()))))
	Fails(t, l.run(op.Values(pipeline.From(iceberg.Read[narrow](l, "default.t"))).To(l.sink(iceberg.Replace()))), "In.Y")
}

// create makes the table default.t as another engine would.
func (l lake) create(properties spec.Properties, fields ...spec.NestedField) {
	OK(l.t, l.CreateNamespace(l.t.Context(), []string{"default"}, nil))
	lo.Must(l.CreateTable(l.t.Context(), []string{"default", "t"}, spec.NewSchema(0, fields...), catalog.WithProperties(properties)))
}

func (l lake) dataFiles() []spec.DataFile {
	return lo.Map(lo.Must(l.table().Scan().PlanFiles(l.t.Context())), func(t table.FileScanTask, _ int) spec.DataFile { return t.File })
}

func TestATableOfVersion3GivesEachRowAnID(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.create(spec.Properties{"format-version": "3"}, spec.NestedField{ID: 1, Name: "n", Type: spec.PrimitiveTypes.Int64})
	OK(t, l.run(from(1, 2).To(l.sink())))
	OK(t, l.run(from(3, 4).To(l.sink(iceberg.Replace()))))
	OK(t, l.run(from(5).To(l.sink()), job.IdempotencyKey("k")))
	firstRows := lo.Map(l.dataFiles(), func(f spec.DataFile, _ int) int64 { return *f.FirstRowID() })
	Equal(t, []any{read[int](l), slices.Sorted(slices.Values(firstRows))}, []any{[]int{3, 4, 5}, []int64{2, 4}})
}

func TestAPartitionColumnMayHaveAnyName(t *testing.T) {
	t.Parallel()
	type row struct {
		Key string `mr2:"my key"`
		N   int    `mr2:"1é"`
	}
	l := newLake(t)
	for _, rows := range [][]row{{{"a", 1}, {"b", 2}}, {{"b", 2}}} {
		OK(t, l.run(from(rows...).To(l.sink(iceberg.Create("my key", "1é"), iceberg.ReplacePartitions()))))
	}
	Equal(t, read[row](l, iceberg.Where("my key", "=", "b")), []row{{"b", 2}})
	Equal(t, l.table().Metadata().PartitionSpecs()[0].Field(0).Name, "my key")
	Equal(t, l.python(`print(lake.load_table("default.t").scan('"my key" = \'a\'').to_arrow().to_pylist())`),
		"[{'my key': 'a', '1é': 1}]\n")
}

func TestManifestsTellOnlyWhatTheTableAllows(t *testing.T) {
	t.Parallel()
	type row struct{ Hidden, Counted, Short, Full string }
	l, prefix := newLake(t), "write.metadata.metrics."
	fields := lo.Map([]string{"hidden", "counted", "short", "full"}, func(name string, i int) spec.NestedField {
		return spec.NestedField{ID: i + 1, Name: name, Type: spec.PrimitiveTypes.String}
	})
	l.create(spec.Properties{
		prefix + "default": "none", prefix + "column.counted": "counts", prefix + "column.short": "truncate(2)",
		prefix + "column.full": "full",
	}, fields...)
	OK(t, l.run(from(row{"secret", "secret", "aébc", "abc"}).To(l.sink())))
	file := l.dataFiles()[0]
	Equal(t, file.ValueCounts(), map[int]int64{2: 1, 3: 1, 4: 1})
	Equal(t, file.LowerBoundValues(), map[int][]byte{3: []byte("aé"), 4: []byte("abc")})
	Equal(t, file.UpperBoundValues(), map[int][]byte{3: []byte("aê"), 4: []byte("abc")})
	Equal(t, len(read[row](l, iceberg.Where("short", "=", "aébc"), iceberg.Where("hidden", "=", "secret"))), 1)
}

func TestDataGoesByTheCatalogsEndpointAndCredentials(t *testing.T) {
	bucket := os.Getenv("MR2_TEST_S3")
	if bucket == "" {
		t.Skip("it needs an S3 server: run it under .ci/cluster")
	}
	c := lo.Must(catalog.Load(t.Context(), "lake", spec.Properties{
		"type": "sql", "sql.driver": "sqlite", "sql.dialect": "sqlite", "uri": t.TempDir() + "/catalog.db",
		"warehouse": fmt.Sprint(bucket, "/lake", time.Now().UnixNano()), "s3.endpoint": os.Getenv("AWS_ENDPOINT_URL"),
		"s3.access-key-id": os.Getenv("AWS_ACCESS_KEY_ID"), "s3.secret-access-key": os.Getenv("AWS_SECRET_ACCESS_KEY"),
	}))
	wrong := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s went to the environment's endpoint", r.Method, r.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer wrong.Close()
	t.Setenv("AWS_ENDPOINT_URL", wrong.URL)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	l := lake{c, t, ""}
	OK(t, l.run(from(onDay(1)).To(l.sink(iceberg.Create()))))
	Equal(t, l.numbers(), []int64{1})
}
