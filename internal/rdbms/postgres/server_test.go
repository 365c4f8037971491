package postgres_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"
	"github.com/shopspring/decimal"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
)

func TestRowsKeepTheirIdentities(t *testing.T) {
	InSome(t, "postgres pgx", func(t *testing.T, p Place) {
		p.Exec("CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v TEXT); INSERT INTO t (v) VALUES ('a')")
		OK(t, run(t, from(pair{1, "x"}, pair{2, "y"}).To(database.Write(p.DB, "t", database.Upsert("id")))))
		OK(t, run(t, from(pair{3, "z"}).To(database.Write(p.DB, "t"))))
		p.Exec("INSERT INTO t (v) VALUES ('next')")
		Equal(t, p.Rows("SELECT * FROM t ORDER BY id"), "1:x 2:y 3:z 4:next")
	})
}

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

// An upsert's rows travel as text.
func TestPostgresTakesTheSameValuesInBinaryAsInText(t *testing.T) {
	p := InPostgres(t)
	const columns = `(id INT, flag BOOLEAN, small SMALLINT, big BIGINT, half REAL, ratio FLOAT8, words VARCHAR(6),
		raw BYTEA, price NUMERIC, exact NUMERIC(60,20),
		at TIMESTAMPTZ, wall TIMESTAMP, day DATE, midnight DATE, key UUID, doc JSONB, address JSON)`
	p.Exec("CREATE TABLE packed " + columns + "; CREATE TABLE textual " + columns)
	type row struct {
		ID       int
		Flag     *bool
		Small    sql.Null[int16]
		Big      int64
		Half     float32
		Ratio    float64
		Words    *string
		Raw      []byte
		Price    scalar.Decimal
		Exact    decimal.Decimal
		At, Wall time.Time
		Day      scalar.Date
		Midnight time.Time
		Key      uuid.UUID
		Doc      json.RawMessage
		Address  struct{ City string }
	}
	rapid.Check(t, func(rt *rapid.T) {
		rows := lo.Times(20, func(id int) row {
			n, at := rapid.Int64().Draw(rt, "n"), time.UnixMicro(rapid.Int64Range(-6e16, 2e17).Draw(rt, "at")).In(time.FixedZone("", 3600))
			return row{
				id, rapid.Ptr(rapid.Bool(), true).Draw(rt, "flag"), sql.Null[int16]{V: int16(n), Valid: n%3 != 0}, n,
				rapid.Float32().Draw(rt, "half"), rapid.Float64().Draw(rt, "ratio"),
				rapid.Ptr(rapid.StringMatching(`[\\N\t\né]{0,6}`), true).Draw(rt, "words"), rapid.SliceOf(rapid.Byte()).Draw(rt, "raw"),
				scalar.NewDecimal128(n>>rapid.IntRange(3, 63).Draw(rt, "shift"), uint64(n), rapid.IntRange(0, 38).Draw(rt, "scale")),
				decimal.New(n, rapid.Int32Range(-20, 20).Draw(rt, "exponent")),
				at, at, scalar.DateOf(at), scalar.DateOf(at).Time(), uuid.UUID{byte(n), 15: 1}, json.RawMessage(`["é\n"]`),
				struct{ City string }{"Oslo"},
			}
		})
		p.Exec("TRUNCATE packed, textual")
		OK(rt, run(t, pipeline.Together(from(rows...).
			To(database.Write(p.DB, "packed")), from(rows...).To(database.Write(p.DB, "textual", database.Upsert("id"))))))
		Equal(rt, p.Rows("SELECT t::text FROM packed t ORDER BY id"), p.Rows("SELECT t::text FROM textual t ORDER BY id"))
	})
}

func TestAViewOfPostgresTakesRows(t *testing.T) {
	p := InPostgres(t)
	p.Exec("CREATE TABLE t (n INT); CREATE VIEW v AS SELECT n FROM t")
	OK(t, run(t, from(1).To(database.Write(p.DB, "v"))))
	Equal(t, p.Rows("SELECT * FROM t"), "1")
}

func TestWhatPostgresWouldRoundIsRefused(t *testing.T) {
	p := InPostgres(t)
	for column, rows := range map[string]func(pipeline.Sink) pipeline.Pipeline{
		"NUMERIC(9,2)": from(scalar.NewDecimal(1005, 3)).To, "NUMERIC(9,-1)": from(15).To, "REAL": from(math.Pi).To, "INT": from(1.5).To,
		"VARCHAR(1)": from("ab").To,
		"SMALLINT":   from(1 << 15).To, "NUMERIC(3,1)": from(100).To, "TEXT": from("\x00").To, "UUID": from("ab").To,
		"TIMESTAMPTZ": from(time.Unix(0, 1)).To, "TIMESTAMP(0)": from(time.UnixMilli(1)).To, "DATE": from(time.Unix(1, 0).UTC()).To,
		"INTERVAL": from(time.Nanosecond).To,
	} {
		p.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (value " + column + ")")
		Fails(t, run(t, rows(database.Write(p.DB, "t"))), "column", "value")
	}
}

func TestARowThatPostgresRefusesIsNamed(t *testing.T) {
	p := InPostgres(t)
	p.Exec("CREATE TABLE t (n SMALLINT CHECK (n <> 7), word CHAR(2)); CREATE TABLE tree (id INT PRIMARY KEY, parent INT REFERENCES tree)")
	type row struct {
		N    int
		Word string
	}
	load := func(second string) error {
		paths := []string{File(t, "first", "1\tab \n2\téé\n"), File(t, "second", second)}
		sources := lo.Map(paths, func(path string, _ int) pipeline.Builder[int64, row] { return pipeline.From(files.ReadTSV[row](path)) })
		return run(t, op.Values(pipeline.Union(sources...)).To(database.Write(p.DB, "t")))
	}
	Fails(t, load("3\t\n7\t\n4\t\n"), "second: its row 2", "check constraint")
	Fails(t, load("3\t\n70000\t\n"), "second, line 2", `column "n"`)
	OK(t, load("3\t\\.\n"))
	Equal(t, p.Rows("SELECT * FROM t"), `1:ab 2:éé 3:\.`)

	type node struct{ ID, Parent int }
	OK(t, run(t, from(node{1, 2}, node{2, 3}, node{3, 1}).To(database.Write(p.DB, "tree")).SplitSize(64)))
}

type pair struct {
	ID int64
	V  string
}

const pairTable = "CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a'), (2, 'b');"

// meanwhile marks a source's rows. Another client runs a statement once the first has been read.
func meanwhile(p Place, source pipeline.Source[pair], statement string) pipeline.Builder[stage.None, pair] {
	other := sync.OnceFunc(func() { p.Exec(statement) })
	return op.Map(op.Values(pipeline.From(source)), func(r pair) pair {
		other()
		return pair{r.ID, r.V + "!"}
	})
}

func TestATableThatIsRewrittenIsNotReadAsEmpty(t *testing.T) {
	p := InPostgres(t)
	p.Exec("CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE u AS SELECT 2 AS n")
	const rewrite = "SET LOCAL lock_timeout = 50; TRUNCATE u; INSERT INTO u VALUES (3)"
	both := func(first pipeline.Builder[int64, int]) (rows []int) {
		OK(t, run(t, op.Values(pipeline.Union(first, pipeline.From(database.Read[int](p.DB, "u")))).
			To(pipeline.Into(&rows)), job.Workers(1)))
		return rows
	}
	var refusal error
	Equal(t, both(op.Filter(pipeline.From(database.Read[int](p.DB, "t")), func(int) bool {
		_, refusal = p.SQL.Exec(rewrite)
		return true
	})), []int{1, 2})
	Fails(t, refusal, "lock timeout")

	tx := p.Holding(rewrite)
	var other errgroup.Group
	other.Go(func() error {
		p.AwaitWaiters(1)
		return tx.Commit()
	})
	Equal(t, both(pipeline.From(database.Read[int](p.DB, "t"))), []int{1, 3})
	OK(t, other.Wait())
}

func TestAJobEndsWhileAnAlterTableWaitsForIt(t *testing.T) {
	p := InPostgres(t)
	p.Exec(pairTable)
	copyRows := func(ranges int) error {
		var other errgroup.Group
		alter := sync.OnceFunc(func() {
			other.Go(func() error { return lo.T2(p.SQL.Exec("ALTER TABLE t ALTER v TYPE TEXT")).B })
			p.AwaitWaiters(1)
		})
		rows := op.Map(op.Values(pipeline.From(database.Read[pair](p.DB, "t", database.Ranges("id", ranges)))), func(r pair) pair {
			alter()
			return pair{r.ID + 2, r.V}
		})
		return errors.Join(run(t, rows.To(database.Write(p.DB, "t")), job.Workers(1)), other.Wait())
	}
	Fails(t, copyRows(2), "ALTER TABLE", "run it again")
	OK(t, copyRows(1))
	Equal(t, p.Rows("SELECT * FROM t ORDER BY id"), "1:a 2:b 3:a 4:b")
}

func TestTheExecModeOfADSNIsHonoured(t *testing.T) {
	for mode, sent := range map[string]string{"simple_protocol": "'7'", "exec": "$1"} {
		p := InPostgresWith(t, "default_query_exec_mode="+mode)
		p.Exec(pairTable)
		query := read(t, database.Query[string](p.DB, "SELECT current_query() WHERE 0 < $1::int", database.Args(7)))
		Equal(t, strings.Contains(query[0], sent), true)
		for _, how := range []database.Option{database.Replace(), database.Upsert("id")} {
			rows := meanwhile(p, database.Read[pair](p.DB, "t", database.Ranges("v", 2)), "SELECT 1")
			OK(t, run(t, rows.To(database.Write(p.DB, "t", how)), job.IdempotencyKey(NewName())))
		}
		Equal(t, p.Rows("SELECT * FROM t ORDER BY id"), "1:a!! 2:b!!")
	}
}

func TestMain(m *testing.M) { Main(m, "10") }
