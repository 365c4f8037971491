package warehouse_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func sliceOf[T any](rows ...T) pipeline.Builder[stage.None, T] {
	return op.Values(pipeline.From(pipeline.Slice(rows)))
}

func TestATableHoldsEveryType(t *testing.T) { InEachMode(t, testEveryType) }

func testEveryType(t *testing.T, setMode string) {
	w := Warehouse(t, setMode+`;create table t (i INT, f FLOAT, v VARCHAR(3), d DATE, ts TIMESTAMP, b BINARY, n DECIMAL(5, 2),
		a ARRAY<STRUCT<x: INT, y:STRING>>, m MAP<STRING, ARRAY<DATE>>, s STRUCT<x:INT, y:STRING>) partitioned by (day DATE)`)
	type point struct {
		X int32
		Y *string
	}
	type row struct {
		I   int32
		F   float32
		V   string
		D   scalar.Date
		TS  time.Time
		B   []byte
		N   scalar.Decimal
		A   []point
		M   map[string][]scalar.Date
		S   point
		Day scalar.Date
	}
	want := row{
		-1, 5.1, "abc", 1, time.Unix(0, 1000).UTC(), []byte("b"), scalar.NewDecimal(150, 2), []point{{1, new("y")}},
		map[string][]scalar.Date{"k": {2}}, point{X: 3}, 4,
	}
	lo.Must(job.Run(t.Context(), sliceOf(want).To(table.Write(w, "t", table.Dynamic())), sqlmode.Use(sqlmode.Lot)))
	lo.Must(job.Run(t.Context(), op.Values(pipeline.From(table.Read[record.Record](w, "t"))).
		To(table.Write(w, "t", table.In(table.Partition{"day": "1970-01-05"}))), sqlmode.Use(sqlmode.BySetting)))
	Equal(t, lo.Must(job.Collect(t.Context(), pipeline.From(table.Read[row](w, "t")), sqlmode.Use(sqlmode.BySetting)))[0].Value, want)
	Equal(t, Script(t, w, "read t (f, d, n, a, m, s, day)"),
		`5.1,1970-01-02,1.5,[{"x":1,"y":"y"}],{"k":["1970-01-03"]},{"x":3,"y":null},1970-01-05`+"\n")
	Fails(t, errors.New(Script(t, w, "desc t")), "varchar(3)", "decimal(5,2)", "map<string,array<date>>")
	if HasCgo {
		Equal(t, lo.Must(job.Collect(t.Context(), pipeline.From(sqlmode.Query[row](w, "FROM t")), sqlmode.Use(sqlmode.Lot)))[0].Value, want)
	}
	want.V = "abcd"
	Fails(t, lo.T2(job.Run(t.Context(), sliceOf(want).To(table.Write(w, "t", table.Dynamic())), sqlmode.Use(sqlmode.Lot))).
		B, `column "v"`, "varchar(3)")
}

func TestAddedColumnsAreNullInOldRows(t *testing.T) { InEachMode(t, testAddedColumns) }

func testAddedColumns(t *testing.T, setMode string) {
	w := Warehouse(t, setMode+";create table t (file_row_number bigint);"+Upload(t, "t",
		"7")+"alter table t add columns (b string comment 'new');"+Upload(t, "t", "8,x"))
	// A column that is added while a job runs is NULL in its rows too.
	lo.Must(job.Run(t.Context(), op.Filter(op.Values(pipeline.From(table.Read[record.Record](w, "t"))), func(r record.Record) bool {
		return r.At(0).Bigint() == 8 && w.AddColumns(t.Context(), "t", record.MustParse("c:bigint"), nil) == nil
	}).To(table.Write(w, "t", table.Append())), sqlmode.Use(sqlmode.BySetting)))
	const want = "7,\\N,\\N\n8,x,\\N\n8,x,\\N\n"
	Equal(t, fmt.Sprint(job.Collect(t.Context(), pipeline.From(table.Read[int64](w, "t", table.Columns("file_row_number"))),
		sqlmode.Use(sqlmode.BySetting))), "[{0 7} {0 8} {0 8}] <nil>")
	Equal(t, Script(t, w, "read t"), want)
	if HasCgo {
		Equal(t, fmt.Sprint(job.Collect(t.Context(), pipeline.From(sqlmode.Query[record.Record](w, "FROM t ORDER BY 1")),
			sqlmode.Use(sqlmode.Lot))),
			"[{0 (7, NULL, NULL)} {1 (8, x, NULL)} {2 (8, x, NULL)}] <nil>")
	}
	Fails(t, lo.T2(job.Collect(t.Context(), pipeline.From(table.Read[struct{ B string }](w, "t")), sqlmode.Use(sqlmode.BySetting))).
		B, `column "b"`, "NULL")
	Fails(t, w.AddColumns(t.Context(), "t", record.MustParse("B:int"), nil), "twice")
	Equal(t, Script(t, w, "truncate table t; read t"), "")
}

type stock struct {
	Item  *int64
	Count int64
	Shop  string
}

func TestReplaceAllDropsThePartitionsThatGetNoRows(t *testing.T) {
	w := Warehouse(t, "create table t (item bigint, count bigint) partitioned by (shop string)")
	for _, rows := range [][]stock{{{nil, 1, "a"}, {nil, 2, "b"}}, {{nil, 3, "b"}, {nil, 4, "c"}}} {
		lo.Must(job.Run(t.Context(), sliceOf(rows...).To(table.Write(w, "t", table.ReplaceAll()))))
	}
	Equal(t, Script(t, w, "truncate table t partition (shop='c'); show partitions t; read t (count)"), "shop=b\nshop=c\n3\n")
}

func TestUpsertMatchesTheModelAndLeavesOtherPartitionsUnread(t *testing.T) {
	w := Warehouse(t, "create table parted (item bigint, count bigint) partitioned by (shop string); "+
		"create table whole (item bigint, count bigint, shop string) clustered by (item) into 2 buckets")
	random, model := rand.New(rand.NewPCG(1, 1)), map[string]string{}
	for range 10 {
		rows := lo.Times(random.IntN(4), func(int) stock {
			return stock{
				[]*int64{nil, new(int64(1)), new(int64(2))}[random.IntN(3)], random.Int64N(100),
				[]string{"a", "b/c", ""}[random.IntN(3)],
			}
		})
		untouched := lo.OmitBy(Tree(t, os.Getenv("MR2_WAREHOUSE")+"/parted"), func(name, _ string) bool {
			return slices.ContainsFunc(rows, func(s stock) bool { return strings.HasPrefix(name, "shop="+url.PathEscape(s.Shop)+"/") })
		})
		changes := sliceOf(rows...)
		lo.Must(job.Run(t.Context(), pipeline.Together(table.Upsert(changes, w, "parted", []string{"item"}),
			table.Upsert(changes, w, "whole", []string{"ITEM", "shop"})),
			OnFS(&HookFS{Before: func(op, path string) error {
				_, name, _ := strings.Cut(path, "/parted/")
				return lo.Ternary(op == "open" && untouched[name] != "", errors.New("it needs no reading"), nil)
			}})))
		Equal(t, lo.PickByKeys(Tree(t, os.Getenv("MR2_WAREHOUSE")+"/parted"), lo.Keys(untouched)), untouched)
		for _, s := range rows {
			item := lo.Ternary(s.Item == nil, `\N`, fmt.Sprint(lo.FromPtr(s.Item)))
			model[item+s.Shop] = fmt.Sprintf("%s,%d,%s", item, s.Count, s.Shop)
		}
		for _, name := range []string{"parted", "whole"} {
			Equal(t, slices.Sorted(strings.FieldsSeq(Script(t, w, "read "+name))), slices.Sorted(maps.Values(model)))
		}
	}
}

// These are the programs that come with MaxCompute's SDK, on tables.
