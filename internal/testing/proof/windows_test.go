//go:build cgo

package proof

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/sqltext"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sqlmode"
)

// tick is a row whose key and amount may be NULL, and whose times repeat.
type tick struct {
	ID  int64
	Key *int64
	At  time.Time `mr2:",local"`
	N   *int64
}

type windowed struct {
	ID, Number, Rank, Dense, Rows                 int64
	Running, Least, Last, Recent, Before, Earlier *int64
}

func randomTicks(random *rand.Rand, rows, keys int) []tick {
	orNull := func(n int) *int64 { return lo.Ternary(random.IntN(8) == 0, nil, new(int64(random.IntN(n)))) }
	return lo.Times(rows, func(i int) tick {
		return tick{int64(i), orNull(keys), time.Unix(int64(random.IntN(1+rows/2)), 0).UTC(), orNull(100)}
	})
}

func TestWindowsAndAsOfJoinsGiveDuckDBsRows(t *testing.T) {
	db, dir, cases := lo.Must(sql.Open("duckdb", "")), t.TempDir(), 0
	defer func() { OK(t, db.Close()) }()
	rapid.Check(t, func(t *rapid.T) {
		// The first case has frames of several blocks, and groups that spill.
		random, rows, reach := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), rapid.IntRange(0, 80).Draw(t, "rows"), 5
		cases++
		if cases == 1 {
			rows, reach = 9000, 2500
		} else if cases%4 != 0 {
			return
		}
		before, after := lo.Ternary(cases == 1, 2, 0)*reach+random.IntN(reach), random.IntN(reach)
		options := []job.Option{OnFS(&HookFS{}), ForceSpills(cases == 1 ||
			random.IntN(2) == 0), sqlmode.Use(lo.Ternary(cases%12 == 0, sqlmode.SQL, sqlmode.Lot))}
		write := func(name string, p func(pipeline.Sink) pipeline.Pipeline) {
			OK(t, lo.T2(job.Run(t.Context(), p(files.WriteParquet(dir+"/"+name, files.Overwrite())), options...)).B)
			lo.Must(db.ExecContext(t.Context(), fmt.Sprintf("CREATE OR REPLACE TABLE %s AS FROM %s",
				name, sqltext.Literal(dir+"/"+name+"/*.parquet"))))
		}
		agrees := func(p func(pipeline.Sink) pipeline.Pipeline, query string, args ...any) {
			var differing int
			write("ours", p)
			OK(t, db.QueryRowContext(t.Context(), "WITH theirs AS ("+fmt.Sprintf(query, args...)+
				") SELECT count(*) FROM ((FROM ours EXCEPT ALL FROM theirs) UNION ALL (FROM theirs EXCEPT ALL FROM ours))").
				Scan(&differing))
			Equal(t, []any{query, differing}, []any{query, 0})
		}
		l := pipeline.From(pipeline.Slice(randomTicks(random, rows, lo.Ternary(cases == 1, 1, 3))))
		r := pipeline.From(pipeline.Slice(randomTicks(random, min(rows, 100), 3)))
		write("l", l.To)
		write("r", r.To)
		key, at, seconds := func(k tick) *int64 { return k.Key }, func(k tick) time.Time { return k.At }, time.Duration(before)*time.Second

		start := func(k tick) windowed { return windowed{k.ID, 0, 0, 0, 0, k.N, k.N, k.N, k.N, k.N, k.N} }
		agrees(op.Values(op.Window(op.KeyBy(l, key), at, start, op.RowNumber("Number"), op.Rank("Rank"), op.DenseRank("Dense"),
			op.Sum("Running"),
			op.OverRows(before, after, op.Count("Rows"), op.Min("Least"), op.Last("Last")), op.OverTime(seconds, 0, op.Sum("Recent")),
			op.Lag(after, "Before"), op.OverRows(3, -1, op.Max("Earlier")))).To,
			`SELECT id, row_number() OVER w, rank() OVER t, dense_rank() OVER t, count(*) OVER f, sum(n) OVER w,
				min(n) OVER f, last_value(n) OVER f,
				sum(n) OVER (t RANGE INTERVAL %[1]d SECOND PRECEDING), lag(n, %[2]d) OVER w,
				max(n) OVER (w ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)
			FROM l WINDOW t AS (PARTITION BY key ORDER BY "at"), w AS (PARTITION BY key ORDER BY "at", id),
				f AS (PARTITION BY key ORDER BY "at", id ROWS BETWEEN %[1]d PRECEDING AND %[2]d FOLLOWING)`, before, after)

		const latest = `SELECT l.id, (SELECT r.id FROM r WHERE r.key = l.key AND r."at" BETWEEN l."at" - INTERVAL %d SECOND AND l."at"
			ORDER BY r."at" DESC, r.id DESC LIMIT 1) AS partner FROM l `
		agrees(op.MapPairs(op.AsOfJoin(l, r, key, key, at, at), func(_ *int64, j op.Joined[tick, tick]) (int64, int64) {
			return j.Left.ID, j.Right.ID
		}).To, latest+"WHERE partner IS NOT NULL", rows)
		agrees(op.MapPairs(op.LeftAsOfJoin(l, r, key, key, at, at, op.Within(seconds)),
			func(_ *int64, j op.Joined[tick, *tick]) (int64, *int64) {
				return j.Left.ID, lo.TernaryF(j.Right == nil, lo.Nil[int64], func() *int64 { return &j.Right.ID })
			}).To, latest, before)
	})
}
