package rdbms_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/pipelinetest"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
)

func from[T any](rows ...T) pipeline.Builder[stage.None, T] {
	return op.Values(pipeline.From(pipeline.Slice(rows)))
}

func read[T any](t *testing.T, source pipeline.Source[T], options ...job.Option) (rows []T) {
	t.Helper()
	OK(t, lo.T2(job.Run(t.Context(), op.Values(pipeline.From(source)).To(pipeline.Into(&rows)), options...)).B)
	return rows
}

func run(t *testing.T, p pipeline.Pipeline, options ...job.Option) error {
	return lo.T2(job.Run(t.Context(), p, options...)).B
}

type item struct {
	ID   int64
	Name *string `mr2:"na\"me; --"`
}

const (
	itemTable = `CREATE TABLE "i""s?" (id BIGINT PRIMARY KEY, "na""me; --" TEXT, kept INT DEFAULT 7)`
	allItems  = `SELECT * FROM "i""s?" ORDER BY id`
)

func TestAppendReplaceAndUpsertPublishWholeOrNotAtAll(t *testing.T) {
	InEach(t, func(t *testing.T, p Place) {
		p.Exec(itemTable)
		write := func(option database.Option, rows ...item) error {
			return run(t, from(rows...).To(database.Write(p.DB, `i"s?`, option)).
				SplitSize(128), job.Retries(1), pipelinetest.FailOnce("values", 0))
		}
		OK(t, write(database.Option{}, item{1, new("a")}, item{2, nil}, item{3, new("c")}))
		Fails(t, write(database.Option{}, item{4, nil}, item{1, nil}))
		Fails(t, write(database.Replace(), item{4, nil}, item{4, nil}))
		Equal(t, p.Rows(allItems), "1:a:7 2:<nil>:7 3:c:7")
		p.Exec(`UPDATE "i""s?" SET kept = 8`)
		OK(t,
			write(database.Upsert("ID"), item{2, new("x")}, item{5, new("x")}, item{5, new("y")}, item{2, new("z")}, item{5, new("last")}))
		Equal(t, p.Rows(allItems), "1:a:8 2:z:8 3:c:8 5:last:7")
		Fails(t, write(database.Upsert(`na"me; --`), item{}), "NULL in the key")
		OK(t, write(database.Replace(), item{9, nil}))
		Equal(t, []string{p.Rows(allItems), p.Rows("SELECT * FROM mr2_staging")}, []string{"9:<nil>:7", ""})
		Fails(t, run(t, from(item{}).To(database.Write(p.DB, "none"))), "none must exist")
		Fails(t, run(t, from(struct{ Other int }{}).To(database.Write(p.DB, `i"s?`))), "Other is not among the columns")
	})
}

func TestRangesGiveEachRowOnce(t *testing.T) {
	InSome(t, "sqlite postgres", func(t *testing.T, p Place) {
		p.Exec("CREATE TABLE t (n BIGINT, word TEXT, id INT); INSERT INTO t VALUES (NULL, NULL, 0), (-9223372036854775808, 'it''s', " +
			"1), (9223372036854775807, 'a\\b', 2)")
		for i := 3; i < 40; i++ {
			p.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 'w%d', %d)", i%5, i%7, i))
		}
		for _, key := range []string{"n", "word", "ID"} {
			for _, n := range []int{1, 2, 7} {
				ids := lo.Map(read(t, database.Read[struct{ ID int }](p.DB, "t", database.Ranges(key, n))),
					func(r struct{ ID int }, _ int) int { return r.ID })
				Equal(t, slices.Sorted(slices.Values(ids)), lo.Range(40))
			}
		}
		query := "SELECT id FROM t WHERE id > " + lo.Ternary(strings.HasSuffix(t.Name(), "sqlite"), "?", "$1") + " -- the rest\n;"
		Equal(t, read(t, database.Query[int](p.DB, query, database.Args(36), database.Ranges("id", 2))), []int{37, 38, 39})
		Equal(t, fmt.Sprint(read(t, database.Query[record.Record](p.DB, "SELECT id, word FROM t WHERE id < 2 ORDER BY id"))),
			"[(0, NULL) (1, it's)]")
		Fails(t, run(t, pipeline.From(database.Read[struct{ N int64 }](p.DB, "t")).
			To(pipeline.Discard())), "read table t", "row 1", `column "n"`, "NULL")
	})
}

func TestAllRangesAndSourcesSeeOneSnapshot(t *testing.T) {
	p := InPostgres(t)
	p.Exec("CREATE TABLE t AS SELECT generate_series(1, 8) AS n")
	deleting := op.Filter(pipeline.From(database.Read[int](p.DB, "t", database.Ranges("n", 4))), func(int) bool {
		p.Exec("DELETE FROM t")
		return true
	})
	Equal(t,
		len(lo.Must(job.Collect(t.Context(), pipeline.Union(deleting, pipeline.From(database.Read[int](p.DB, "t"))), job.Workers(1)))), 16)
}

type everything struct {
	Flag    *bool
	Small   *int16
	Ratio   *float64
	Words   *string
	Raw     []byte
	Price   *scalar.Decimal
	At      *time.Time
	Day     *scalar.Date
	ID      *uuid.UUID
	Doc     json.RawMessage
	Address *struct{ City string }
	Tags    []*string
	Grid    [][]int32
	Times   []time.Time
}

func TestEveryTypeComesBack(t *testing.T) {
	InSome(t, "sqlite postgres", func(t *testing.T, p Place) {
		columns := `flag BOOLEAN, small SMALLINT, ratio DOUBLE PRECISION, words TEXT, raw BYTEA, price NUMERIC(38,4),
			at TIMESTAMPTZ, day DATE, id UUID,
			doc JSONB, address JSONB, tags TEXT[], grid INT[][], times TIMESTAMPTZ[]`
		if strings.HasSuffix(t.Name(), "sqlite") {
			columns = "flag BOOLEAN, small INT, ratio REAL, words TEXT, raw BLOB, price TEXT, at TIMESTAMP, day DATE, id TEXT, " +
				"doc TEXT, address TEXT, tags TEXT, grid TEXT, times TEXT"
		}
		p.Exec("CREATE TABLE t (" + columns + "); CREATE TABLE again (" + columns + ")")
		rapid.Check(t, func(rt *rapid.T) {
			words := rapid.Ptr(rapid.OneOf(rapid.StringMatching(`[\\N"{},\t\n\r é']{0,6}`), rapid.Just("NULL")), true)
			instant := rapid.Map(rapid.Int64Range(-5e16, 2e17), func(micros int64) time.Time { return time.UnixMicro(micros).UTC() })
			rows := []everything{{}, {
				new(true), new(rapid.Int16().Draw(rt, "small")),
				new(rapid.OneOf(rapid.Float64(), rapid.Just(math.Inf(-1))).Draw(rt, "ratio")), words.Draw(rt, "words"),
				rapid.SliceOf(rapid.Byte()).Draw(rt, "raw"),
				new(scalar.NewDecimal128(rapid.Int64Range(-1e17, 1e17).Draw(rt, "price"), 1, 4)), new(instant.Draw(rt, "at")),
				new(scalar.DateOf(instant.Draw(rt, "day"))), new(uuid.UUID{1, 15: 2}), json.RawMessage(`{"a": [1, "\\\n"]}`),
				&struct{ City string }{"Oslo"},
				rapid.SliceOf(words).Draw(rt, "tags"), [][]int32{{1, 2}, {3, 4}}, rapid.SliceOf(instant).Draw(rt, "times"),
			}}
			OK(rt, run(t, from(rows...).To(database.Write(p.DB, "t", database.Replace()))))
			Equal(rt, read(t, database.Read[everything](p.DB, "t")), rows)
			p.Exec("UPDATE t SET grid = NULL") // A record's array has one dimension.
			OK(rt, run(t, op.Values(pipeline.From(database.Read[record.Record](p.DB, "t"))).
				To(database.Write(p.DB, "again", database.Replace()))))
			Equal(rt, p.Rows("SELECT * FROM again"), p.Rows("SELECT * FROM t"))
		})
	})
}

func TestMain(m *testing.M) { Main(m, "8") }

func TestAKeyCoversTheDatabaseAndTheFilesEachByItself(t *testing.T) {
	InEach(t, func(t *testing.T, p Place) {
		p.Exec("CREATE TABLE t (n INT); CREATE TABLE u (n INT)")
		rows, out := from(1), t.TempDir()
		tables := pipeline.Together(rows.To(database.Write(p.DB, "t")), rows.To(database.Write(p.DB, "u")))
		var twins errgroup.Group
		for range 3 {
			twins.Go(func() error { return run(t, tables, job.IdempotencyKey("a")) })
		}
		OK(t, twins.Wait())
		// As after a crash between the two commits.
		OK(t, run(t, rows.To(files.WriteTSV(out)), job.IdempotencyKey("b")))
		for _, want := range []job.Skip{"", job.SkipDuplicate} {
			Equal(t, lo.Must(job.Run(t.Context(), pipeline.Together(tables, rows.To(files.WriteTSV(out))), job.IdempotencyKey("b"))).
				Skipped, want)
		}
		Equal(t, []string{p.Rows("SELECT * FROM t"), p.Rows("SELECT * FROM u"), Tree(t, out)["part-00000.tsv"]},
			[]string{"1 1", "1 1", "1\n"})

		unread := op.Values(pipeline.From(files.ReadTSV[int](out, files.OnlyNew())))
		OK(t, errors.Join(run(t, unread.To(database.Write(p.DB, "t")), job.Name("n")),
			run(t, unread.To(database.Write(p.DB, "t")), job.Name("n"))))
		Equal(t, p.Rows("SELECT * FROM t"), "1 1 1")
		Fails(t, run(t, pipeline.Together(tables, unread.To(files.WriteTSV(t.TempDir()))), job.Name("n")), "commit together")
	})
}
