//go:build cgo

package duckdb_test

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func collect[T any](t *testing.T, source pipeline.Source[T], mode sqlmode.Mode) (rows []T, result *job.Result, err error) {
	result, err = job.Run(t.Context(), pipeline.AddMapper(pipeline.From(source), stage.NewValuesMapper).
		To(pipeline.Into(&rows)), sqlmode.Use(mode))
	return rows, result, err
}

func printed(t *testing.T, source pipeline.Source[record.Record]) string {
	t.Helper()
	rows, _, err := collect(t, source, sqlmode.Lot)
	OK(t, err)
	return fmt.Sprint(rows)
}

func TestATableReadsAlikeInBothModesAndInAQuery(t *testing.T) {
	w := Warehouse(t,
		"create table t (n bigint, s string, d double, b boolean, at datetime, price decimal) partitioned by (p string, q bigint);")
	schema := record.MustParse("n:bigint,s:string,d:double,b:boolean,at:datetime,price:decimal,p:string,q:string")
	rows := lo.Map([]string{"x/y", "x%2Fy", "it's", "[a]*", "a+b c", "日本", "", "null", "NULL", "__HIVE_DEFAULT_PARTITION__"},
		func(p string, i int) record.Record {
			if i == 0 {
				return lo.Must(record.Of(schema, i, nil, nil, nil, nil, nil, p, "1"))
			}
			return lo.Must(record.Of(schema, i, p, -0.5, true, time.Date(i, 1, 2, 3, 4, 5, 6000, time.UTC), decimal.New(-125, -2), p, "01"))
		})
	OK(t, lo.T2(job.Run(t.Context(), pipeline.AddMapper(pipeline.From(pipeline.Slice(rows)), stage.NewValuesMapper).
		ValueSchema(schema.String()).To(table.Write(w, "t", table.Dynamic())))).B)
	source := table.Read[record.Record](w, "t", table.Columns("n", "s", "d", "b", "at", "price", "p", "q"))
	want, _, _ := collect(t, source, sqlmode.Lot)
	got, _, err := collect(t, source, sqlmode.SQL)
	OK(t, err)
	Equal(t, fmt.Sprint(got), fmt.Sprint(want))
	slices.SortFunc(want, func(a, b record.Record) int { return cmp.Compare(a.At(0).Bigint(), b.At(0).Bigint()) })
	Equal(t, printed(t, sqlmode.Query[record.Record](w, "FROM T ORDER BY n")), fmt.Sprint(want))
}

func TestAQueryBindsItsParametersAndConvertsExactly(t *testing.T) {
	w := Warehouse(t, "create table t (n bigint, s string);"+Upload(t, "t", "1,a\n2,' OR true --\n3,a"))
	type row struct {
		Total int32
		Ns    []int
		Day   time.Time
	}
	rows, _, err := collect(t, sqlmode.Query[row](w,
		"SELECT sum(n) AS total, list(n ORDER BY n) AS ns, DATE '2024-01-31' AS day FROM t WHERE s = ?;", "a"), sqlmode.Lot)
	OK(t, err)
	Equal(t, rows, []row{{4, []int{1, 3}, time.Date(2024, 1, 31, 0, 0, 0, 0, time.UTC)}})
	Equal(t, printed(t, sqlmode.Query[record.Record](w, "SELECT n, n, [n] FROM t WHERE s = $1 -- why", "' OR true --")), "[(2, 2, [2])]")
	counted, _, err := collect(t, sqlmode.Query[int](w, "FROM range(300000)"), sqlmode.Lot)
	Equal(t, err == nil && slices.Equal(counted, lo.Range(300_000)), true)
	for query, want := range map[string]string{
		"SELECT 1.5": `found "1.5"`, "SELECT NULL": "found NULL", "FROM none": "none does not exist", "SELECT 1; SELECT 2": "one SELECT",
		"DROP TABLE t":                   "one SELECT",
		"FROM 'https://localhost/a.csv'": "extension",
	} {
		_, _, err := collect(t, sqlmode.Query[int](w, query), sqlmode.Lot)
		Fails(t, err, want)
	}
}

func createView(t *testing.T, w *table.Warehouse, name, query string) {
	OK(t, w.Create(t.Context(), table.Definition{Name: name, Query: query, Columns: lo.Must(sqlmode.Describe(t.Context(), w, query))}))
}

func TestFiltersAndColumnsArePushedThroughViews(t *testing.T) {
	w := Warehouse(t, "create table t (n bigint, unused string) partitioned by (day string);"+Upload(t, "t/day=1", "1,x")+Upload(t,
		"t/day=2", "2,y\n3,z"))
	createView(t, w, "doubled", "SELECT 2*n AS n, unused, day FROM t")
	createView(t, w, "v", "FROM doubled WHERE n < 6")
	rows, result, err := collect(t, table.Read[int64](w, "v", table.Columns("n"), table.In(table.Partition{"day": "2"})), sqlmode.Lot)
	OK(t, err)
	Equal(t, rows, []int64{4})
	Fails(t, errors.New(result.Queries[0].Plan), "Scanning Files: 1/2")
	Equal(t, strings.Contains(result.Queries[0].Plan, "unused"), false)
	_, err = job.Run(t.Context(), pipeline.From(table.Read[record.Record](w, "v")).To(pipeline.Discard()))
	Fails(t, err, "sqlmode.Use")
	_, err = pipeline.From(pipeline.Slice([]int{})).To(table.Write(w, "v")).Explain()
	Fails(t, err, "cannot be written")
}

func TestExternalTables(t *testing.T) {
	dir := Folder(t, map[string]string{
		"it's [csv]/day=1/a.csv": "\ufeffS,n\r\n\"a,b\",1\r\n", "it's [csv]/day=2/b.csv": "n,s\n2,\n", "it's [csv]/_SUCCESS": "x",
		"plain.txt": "1|a\n", "a.jsonl": `{"s": "a", "n": 1, "other": []}`, "bad.csv": "1,a\nx,b\n",
	})
	type row struct {
		N int64
		S string
	}
	OK(t, lo.T2(job.Run(t.Context(), pipeline.From(pipeline.Slice([]row{{1, "a"}})).To(files.WriteParquet(dir+"/pq")))).B)
	w := Warehouse(t, strings.ReplaceAll(`
		create external table c (n bigint, s string) partitioned by (day string) tblproperties
		('skip.header.line.count'='1') location "DIR/it's [csv]";
		create external table t (n bigint, s string) row format delimited fields terminated by '|' stored
		as textfile location 'DIR/plain.txt';
		create external table j (n bigint, s string) location 'DIR/*.jsonl';
		create external table p (n bigint, s string) stored as parquet location 'DIR/pq';
		create external table bad (n bigint, s string) location 'DIR/bad.csv'`, "DIR", filepath.ToSlash(dir)))
	Equal(t, printed(t, table.Read[record.Record](w, "c", table.Columns("n", "s", "day"))), "[(1, a,b, 1) (2, NULL, 2)]")
	for _, name := range []string{"t", "j", "p"} {
		Equal(t, printed(t, table.Read[record.Record](w, name)), "[(1, a)]")
	}
	_, _, err := collect(t, table.Read[row](w, "bad"), sqlmode.Lot)
	Fails(t, err, "bad.csv", "Line: 2", `column "n"`)
}
