package lake_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/iceberg"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestAnEmptyStringInAPartitionHidesNoRow(t *testing.T) {
	t.Parallel()
	for _, partition := range []string{"Day", "truncate(1, Day)"} {
		l := newLake(t)
		OK(t, l.run(from(account{ID: 1}, account{ID: 2, Day: "b"}).To(l.sink(iceberg.Create(partition)))))
		OK(t, l.run(from(account{ID: 3}).To(l.sink())))
		for _, m := range lo.Must(l.table().CurrentSnapshot().Manifests(lo.Must(l.table().FS(t.Context())))) { // As other engines see it.
			Equal(t, m.Partitions()[0].LowerBound != nil && m.Partitions()[0].UpperBound != nil, true)
		}
		Equal(t, describe(read[account](l, iceberg.Where("Day", "=", "b"))), "b2:")
		OK(t, l.run(from(account{2, "b", new("new")}).To(l.sink(iceberg.Upsert("Day", "ID")))))
		l.has("1: b2:new 3:")
		lo.Must(iceberg.Delete(t.Context(), l, "default.t", iceberg.Where("Day", "=", "")))
		l.has("b2:new")
	}
}

func TestAnEmptyStringThatTheLibraryWroteHidesNoRow(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.add("a1")
	fresh := op.Values(pipeline.From(iceberg.Read[account](l, "default.t", iceberg.OnlyNew(), iceberg.Where("Day", "=", "b"))))
	copying := fresh.To(iceberg.Write(l, "default.copy", iceberg.Create()))
	OK(t, l.run(copying, job.Name("copy")))

	columns := lo.Must(table.SchemaToArrowSchema(l.table().Schema(), nil, true, false))
	rows := fmt.Sprintf(`[{%[1]q: 2, %[2]q: ""}, {%[1]q: 3, %[2]q: "b"}]`, columns.Field(0).Name, columns.Field(1).Name)
	batch := lo.Must(array.TableFromJSON(memory.DefaultAllocator, columns, []string{rows}))
	defer batch.Release()
	lo.Must(l.table().AppendTable(t.Context(), batch, 10, nil))

	Equal(t, describe(read[account](l, iceberg.Where("Day", "=", "b"))), "b3:")
	OK(t, l.run(copying, job.Name("copy")))
	var copied []account
	OK(t, l.run(op.Values(pipeline.From(iceberg.Read[account](l, "default.copy"))).To(pipeline.Into(&copied))))
	Equal(t, describe(copied), "b3:")
	OK(t, l.run(from(account{3, "b", new("new")}).To(l.sink(iceberg.Upsert("Day", "ID")))))
	l.has("a1 2: b3:new")
}

func TestATruncationThatWrapsAroundHidesNoRow(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	OK(t, l.run(from(accounts("a1 a2")...).To(l.sink(iceberg.Create("truncate(10, ID)")))))
	for _, least := range []int64{math.MinInt64, math.MinInt64 + 7, math.MinInt64 + 8} {
		for _, operator := range []string{">", ">="} {
			Equal(t, describe(read[account](l, iceberg.Where("ID", operator, least))), "a1 a2")
		}
	}
	OK(t, l.run(from(edit{math.MinInt64, "a", true}, edit{1, "b", false}).To(l.merging())))
	Fails(t, l.run(from(account{ID: math.MinInt64}).To(l.sink())), "has no result")
	l.has("b1:a1 a2")
}
