//go:build cgo

package parquet_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/record"
)

func duckDB(t *testing.T) *sql.DB {
	db := lo.Must(sql.Open("duckdb", ""))
	t.Cleanup(func() { OK(t, db.Close()) })
	return db
}

func TestDuckDBReadsOurParquet(t *testing.T) {
	type row struct {
		Price decimal.Decimal
		When  time.Time
		Tags  []string
		Key   *string
	}
	year := func(y int) time.Time { return time.Date(y, 12, 31, 23, 59, 59, 1000, time.UTC) }
	rows := []row{
		{decimal.RequireFromString("-200000.0000"), year(1), []string{"a", "b"}, new("x/y")},
		{decimal.RequireFromString("-0.0001"), year(1969), []string{}, new("x/y")},
		{decimal.Zero, year(9999), nil, new("x/y")},
		{decimal.RequireFromString("1.5"), year(2024), nil, new("x/y")},
	}
	glob := filepath.Join(Write(t, rows, files.WriteParquet, files.DecimalScale(4), files.SplitBy("Key"), files.HiveLayout()), "*",
		"*.parquet")
	var got string
	var negative int
	db := duckDB(t)
	OK(t, db.QueryRowContext(t.Context(), `SELECT string_agg(concat_ws(' ', Price, make_timestamp(epoch_us("When")), Tags::VARCHAR, `+
		`Key), '; ') FROM read_parquet(?)`, glob).Scan(&got))
	OK(t, db.QueryRowContext(t.Context(), `SELECT count(*) FROM read_parquet(?) WHERE Price < 0`, glob).Scan(&negative))
	Equal(t, got, "-200000.0000 0001-12-31 23:59:59.000001 [a, b] x/y; -0.0001 1969-12-31 23:59:59.000001 [] x/y; "+
		"0.0000 9999-12-31 23:59:59.000001 x/y; 1.5000 2024-12-31 23:59:59.000001 x/y")
	Equal(t, negative, 2)
}

func TestLongValuesAreFoundThroughShortStatistics(t *testing.T) {
	type row struct {
		Text  string
		Bytes []byte
	}
	db := duckDB(t)
	for _, unit := range []string{"a", "語", "\U0010FFFFz"} {
		text := strings.Repeat(unit, 10_000)
		glob := filepath.Join(Write(t, []row{{text, []byte(text)}}, files.WriteParquet), "*.parquet")
		var found, longest int
		OK(t, db.QueryRowContext(t.Context(), `SELECT count(*) FROM read_parquet(?) WHERE Text = ? AND Bytes = ?`, glob, text,
			[]byte(text)).Scan(&found))
		OK(t, db.QueryRowContext(t.Context(), `SELECT max(strlen(stats_max_value)) FROM parquet_metadata(?)`, glob).Scan(&longest))
		Equal(t, []any{found, longest < 2000}, []any{1, true})
	}
}

func TestWeReadDuckDBsParquet(t *testing.T) {
	type row struct {
		N           int32
		Big         uint64
		Small, Wide decimal.Decimal
		Day, Nanos  time.Time
		Text        *string
		List        []*int64
		Pair        struct{ A, B string }
		Lookup      map[string]float64
		ID          string
	}
	db := duckDB(t)
	for _, options := range []string{"snappy", "zstd, PARQUET_VERSION v2", "gzip", "lz4", "brotli"} {
		t.Chdir(t.TempDir())
		lo.Must(db.ExecContext(t.Context(),
			`COPY (SELECT i::INT n, 18446744073709551615::UBIGINT big, (-i/4)::DECIMAL(9,2) small, (-i/8)::DECIMAL(30,3) wide,
			DATE '1969-12-31' AS day, TIMESTAMP_NS '1969-01-01 00:00:00.000000001' nanos,
			CASE WHEN i % 2 = 1 THEN 'é' || i END AS text, [i, NULL] list,
			{a: 'x', b: 'y'} pair, MAP {'k': 0.5::DOUBLE} lookup, '01234567-89ab-cdef-0123-456789abcdef'::UUID id, 1 unused
			FROM range(5000) r(i)) TO 'a.parquet' (ROW_GROUP_SIZE 2048, COMPRESSION `+options+`)`))
		rows := Read(t, files.ReadParquet[row]("a.parquet"))
		last := rows[4999]
		Equal(t, fmt.Sprintln(last.N, last.Big, last.Small, last.Wide, last.Day, last.Nanos, *last.Text, rows[0].Text, *last.List[0],
			last.List[1], last.Pair, last.Lookup, last.ID),
			"4999 18446744073709551615 -1249.75 -624.875 1969-12-31 00:00:00 +0000 UTC 1969-01-01 00:00:00.000000001 +0000 UTC "+
				"é4999 <nil> 4999 <nil> {x y} map[k:0.5] 01234567-89ab-cdef-0123-456789abcdef\n")
	}
}

func TestRecordsKeepEveryTypeOfDuckDBs(t *testing.T) {
	db := duckDB(t)
	t.Chdir(t.TempDir())
	lo.Must(db.ExecContext(t.Context(),
		`COPY (SELECT true a, -1::TINYINT b, 2::USMALLINT c, 3::INT d, 4::UINTEGER e, 5::UBIGINT f, 0.1::FLOAT g, 1.5::DECIMAL(4,1) h,
		-1.5::DECIMAL(30,5) i, DATE '0001-01-01' j, TIME '12:34:56' k, TIMESTAMP '2024-01-31 10:00' l,
		TIMESTAMPTZ '2024-01-31 10:00:00+02' m, TIMESTAMP_NS '2024-01-31 10:00:00.000000001' n,
		INTERVAL 3 DAY o, '\xFF'::BLOB p, uuid() q, '{"a":1}'::JSON r, [[1], NULL] s, {a: [{b: 'x'}]} t,
		MAP {1: [2]} u, NULL::VARCHAR v) TO 'a.parquet'`))
	lo.Must(job.Run(t.Context(), Values(files.ReadParquet[record.Record]("a.parquet")).To(files.WriteParquet("out"))))
	describe := func(path string) (row string) {
		OK(t, db.QueryRowContext(t.Context(), `SELECT typeof(row) || row::VARCHAR FROM read_parquet(?) row`, path).Scan(&row))
		return row
	}
	Equal(t, describe("out/*.parquet"), describe("a.parquet"))
	type durations struct{ K, O time.Duration }
	Equal(t, Read(t, files.ReadParquet[durations]("a.parquet")), []durations{{45296 * time.Second, 72 * time.Hour}})
}

func TestDuckDBReadsOurFolders(t *testing.T) {
	type row struct {
		Key *string `mr2:"_key"`
		N   int
	}
	dir := Write(t, []row{{nil, 1}, {new(""), 2}, {new("NULL"), 3}, {new("a/b c"), 4}}, files.WriteParquet, files.SplitBy("_key"),
		files.HiveLayout())
	var got string
	OK(t, duckDB(t).QueryRowContext(t.Context(), `SELECT to_json(list(_key ORDER BY N))::VARCHAR FROM read_parquet(?)`,
		dir+"/**/*.parquet").Scan(&got))
	Equal(t, got, `[null,"","NULL","a/b c"]`)
}

func TestTheParquetProjectsOwnFiles(t *testing.T) {
	const dir, lz4Rows = "../../../../shared/parquet/", "[(1593604800, [97 98 99], 42) (1593604800, [100 101 102], " +
		"7.7) (1593604801, [97 98 99], 42.125) (1593604801, [100 101 102], 7.7)]"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("it needs files of apache/parquet-testing in", dir)
	}
	for name, want := range map[string]string{
		"float16_nonzeros_and_nans": "[(NULL) (1) (-2) (NaN) (0) (-1) (-0) (2)]", "float16_zeros_and_nans": "[(NULL) (0) (NaN)]",
		"hadoop_lz4_compressed": lz4Rows, "non_hadoop_lz4_compressed": lz4Rows,
		"datapage_v2_empty_datapage.snappy": "[(NULL)]", "column_chunk_key_value_metadata": "[]", "null_list": "[([])]",
	} {
		Equal(t, fmt.Sprint(Read(t, files.ReadParquet[record.Record](dir+name+".parquet"))), want)
	}
	untrueIndex := files.ReadParquet[record.Record](dir+"datapage_v1-uncompressed-checksum.parquet", files.Where("a", ">", 0))
	Equal(t, len(Read(t, untrueIndex)), 2560)
}
