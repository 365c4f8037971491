package table_test

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func rowsOf[T any](rows ...T) pipeline.Builder[stage.None, T] { return values(pipeline.Slice(rows)) }

func values[T any](source pipeline.Source[T]) pipeline.Builder[stage.None, T] {
	return pipeline.AddMapper(pipeline.From(source), stage.NewValuesMapper)
}

func run(t *testing.T, p pipeline.Pipeline, options ...job.Option) error {
	_, err := job.Run(t.Context(), p, options...)
	return err
}

func read[T any](t *testing.T, w *table.Warehouse, name string, options ...table.Option) (rows []T) {
	t.Helper()
	OK(t, run(t, values(table.Read[T](w, name, options...)).To(pipeline.Into(&rows))))
	return rows
}

func dataFiles(t *testing.T) []string {
	return lo.Reject(lo.Keys(Tree(t, os.Getenv("MR2_WAREHOUSE"))), func(name string, _ int) bool {
		return strings.HasPrefix(name, "_catalog/")
	})
}

func TestEveryTypeReadsBackAsAStructAndAsARecord(t *testing.T) {
	type row struct {
		Price   *decimal.Decimal
		OrderID int32
		Seen    *time.Time
		Name    *string
		Share   *float64
		Paid    *bool
	}
	w := Warehouse(t, "create table T (order_id bigint, name string, share double, paid boolean, seen datetime, price decimal)")
	rows := []row{
		{new(decimal.RequireFromString("-1.25")), 7, new(time.Date(1969, 1, 2, 3, 4, 5, 6000, time.UTC)), new(""), new(0.5), new(true)},
		{OrderID: -1},
	}
	OK(t, run(t, rowsOf(rows...).To(table.Write(w, "t"))))
	Equal(t, read[row](t, w, "T"), rows)
	Equal(t, fmt.Sprint(read[record.Record](t, w, "t", table.Columns("PRICE", "order_id"))), "[(-1.25, 7) (NULL, -1)]")
	Equal(t, read[int64](t, w, "t", table.Columns("order_id")), []int64{7, -1})
}

func TestMistakesAreFaultsOfThePlan(t *testing.T) {
	w := Warehouse(t, "create table t (a string, b bigint) partitioned by (day string)")
	day := table.In(table.Partition{"day": "1"})
	type swapped struct {
		B string
		C int64
	}
	for want, p := range map[string]pipeline.Pipeline{
		"table u does not exist":     values(table.Read[string](w, "u")).To(pipeline.Discard()),
		`"../t" cannot name a table`: values(table.Read[string](w, "../t")).To(pipeline.Discard()),
		`no column "c"`:              values(table.Read[string](w, "t", table.Columns("c"))).To(pipeline.Discard()),
		`no partition column "hour"`: values(table.Read[record.Record](w, "t", table.In(table.Partition{"hour": "1"}))).
			To(pipeline.Discard()),
		"is bigint, and cannot be read as string": values(table.Read[swapped](w, "t")).To(pipeline.Discard()),
		"Append does not apply":                   values(table.Read[record.Record](w, "t", table.Append())).To(pipeline.Discard()),
		`"day" has no value`:                      rowsOf("x").To(table.Write(w, "t")),
		"is given (value:string)":                 rowsOf("x").To(table.Write(w, "t", day)),
		`"B" is column 2 there and 1 here`:        rowsOf(swapped{}).To(table.Write(w, "t", day)),
		`column "b": it is bigint, not string`:    rowsOf(struct{ X, Y string }{}).To(table.Write(w, "t", day)),
	} {
		_, err := p.Explain()
		Fails(t, err, want, "table_test.go")
	}
	err := run(t, values(table.Read[record.Record](w, "t", day)).To(pipeline.Discard()))
	Equal(t, errors.Is(err, table.ErrNotFound), true)
}

type sale struct {
	N         int64
	Day, Shop string
}

func TestSpecsParse(t *testing.T) {
	both := table.Partition{"a": "1", "b": " '1'"}
	for text, want := range map[string]table.Spec{
		"t": {Table: "t"}, "p.t|a=1/b= '1'": {Table: "t", Partition: both}, "t|a=1/b= '1'|l": {Table: "t", Partition: both, Label: "l"},
		"t||l": {Table: "t", Label: "l"},
	} {
		got, err := table.ParseSpec(text)
		OK(t, err)
		Equal(t, got, want)
	}
	for _, text := range []string{"", "|a=1", "t|a", "t|a=1=2", "t|a=1/a=2", "t|||"} {
		_, err := table.ParseSpec(text)
		Fails(t, err, strconv.Quote(text))
	}
}
