package table_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func TestMain(m *testing.M) { Main(m, "40") }

func TestBucketJoinsMatchNestedLoops(t *testing.T) {
	type row struct {
		Key *int32
		N   int64
	}
	w := Warehouse(t, "")
	rapid.Check(t, func(r *rapid.T) {
		clusterings := rapid.SampledFrom([][]string{
			{
				"clustered by (key) into 3 buckets", "clustered by (key) sorted by (n desc) into 3 buckets",
				"clustered by (key) sorted by (key desc, n) into 3 buckets",
			},
			{
				"range clustered by (key)", "range clustered by (key) sorted by (key, n desc) into 4 buckets",
				"range clustered by (key) into 2 buckets",
			},
		}).Draw(r, "kind")
		options := []job.Option{
			ForceSpills(rapid.Bool().Draw(r, "spills")),
			sqlmode.Use(rapid.SampledFrom([]sqlmode.Mode{sqlmode.Lot, sqlmode.Hybrid}).Draw(r, "mode")),
		}
		sides := map[string][]row{}
		for _, name := range []string{"l", "r"} {
			Script(t, w, fmt.Sprintf("drop table if exists %s; create table %[1]s (key bigint, n bigint) %s",
				name, rapid.SampledFrom(clusterings).Draw(r, "clustering")))
			for range rapid.IntRange(0, 3).Draw(r, "writes") {
				rows := lo.Map(rapid.SliceOfN(rapid.Ptr(rapid.Int32Range(-9, 9), true), 0, 40).
					Draw(r, "keys"), func(key *int32, i int) row { return row{key, int64(len(sides[name]) + i)} })
				OK(r, run(t, rowsOf(rows...).To(table.Write(w, name, table.Append())), options...))
				sides[name] = append(sides[name], rows...)
			}
		}
		var got, want []string
		nullsMatch := rapid.Bool().Draw(r, "NULL matches")
		for _, left := range sides["l"] {
			partners := lo.Filter(sides["r"], func(right row, _ int) bool {
				return reflect.DeepEqual(left.Key, right.Key) && (left.Key != nil || nullsMatch)
			})
			for _, right := range lo.Ternary(len(partners) > 0, partners, []row{{N: -1}}) {
				want = append(want, fmt.Sprint(left.N, right.N))
			}
		}
		OK(r, run(t, table.LeftJoin(table.Read[record.Record](w, "l"), table.Read[row](w, "r"),
			func(c *stage.Context[stage.None, string], left record.Record, right *row) error {
				defer left.At(1).SetNull() // It is the stage's to change.
				return c.Emit(stage.None{}, fmt.Sprint(left.At(1).Bigint(), lo.FromPtrOr(right, row{N: -1}).N))
			}, lo.Ternary(nullsMatch, pipeline.NullsMatch(), pipeline.JoinOption{})).To(pipeline.Into(&got)), options...))
		Equal(r, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

func TestBucketsAreSortedFilesAndOnlyLikeOnesJoin(t *testing.T) {
	w := Warehouse(t,
		`create table a (n bigint) partitioned by (day string,
			shop string) range clustered by (n) into 2 buckets tblproperties ('compression'='zstd');
		create table b (n bigint) clustered by (n) into 2 buckets; create table plain (n bigint)`)
	OK(t, run(t, rowsOf(sale{3, "1", "s"}, sale{1, "1", "s"}, sale{4, "1", "s"}, sale{2, "1", "s"}).
		To(table.Write(w, "a", table.Dynamic()))))
	Equal(t, read[int64](t, w, "a"), []int64{1, 2, 3, 4})
	Equal(t, len(dataFiles(t)), 2)
	join := func(right string) (string, error) {
		return table.Join(table.Read[int64](w, "a"), table.Read[int64](w, right), (*stage.Context[int64, int64]).Emit).
			To(pipeline.Discard()).Explain()
	}
	Equal(t, strings.Contains(lo.Must(join("a")), "sort by"), false)
	Fails(t, lo.T2(join("b")).B, "(bigint) into ranges", "(bigint) into 2 buckets")
	Fails(t, lo.T2(join("plain")).B, "not a clustered table")
}

// BenchmarkJoin joins 5M orders to 750,000 customers and writes the matches to a table.
func BenchmarkJoin(b *testing.B) {
	type order struct{ ID, Customer, Amount int64 }
	type customer struct {
		ID   int64
		Name string
	}
	type sold struct {
		Name   string
		Amount int64
	}
	emit := func(c *stage.Context[int64, sold], o order, buyer customer) error {
		return c.Emit(o.ID, sold{buyer.Name, o.Amount})
	}
	for _, name := range []string{"unclustered", "clustered"} {
		b.Run(name, func(b *testing.B) {
			by := func(column string) string {
				return lo.Ternary(name == "clustered", "clustered by ("+column+") into 16 buckets;", ";")
			}
			w := Warehouse(b, "create table orders (id bigint, customer bigint, amount bigint)"+by("customer")+
				"create table customers (id bigint, name string)"+by("id")+
				"create table sales (id bigint, name string, amount bigint)")
			random := rand.New(rand.NewPCG(1, 1))
			_, err := job.Run(b.Context(), pipeline.Together(
				rowsOf(lo.Times(5e6, func(i int) order { return order{int64(i), random.Int64N(800_000), random.Int64N(1e5)} })...).
					To(table.Write(w, "orders")),
				rowsOf(lo.Times(750_000, func(i int) customer { return customer{int64(i), fmt.Sprint("name", random.Int32())} })...).
					To(table.Write(w, "customers"))))
			OK(b, err)
			orders, customers := table.Read[order](w, "orders"), table.Read[customer](w, "customers")
			joined := table.Join(orders, customers, emit)
			if name == "unclustered" {
				joined = pipeline.Join(
					pipeline.AddMapper(pipeline.From(orders), stage.MapFunc(func(c *stage.Context[int64, order], _ int64, o order) error {
						return c.Emit(o.Customer, o)
					})),
					pipeline.AddMapper(pipeline.From(customers),
						stage.MapFunc(func(c *stage.Context[int64, customer], _ int64, u customer) error { return c.Emit(u.ID, u) })),
					func(c *stage.Context[int64, sold], _ int64, o order, buyer customer) error { return emit(c, o, buyer) })
			}
			for output, sink := range map[string]pipeline.Sink{"alone": pipeline.Discard(), "to a table": table.Write(w, "sales")} {
				b.Run(output, func(b *testing.B) {
					for b.Loop() {
						OK(b, lo.T2(job.Run(b.Context(), joined.To(sink))).B)
					}
				})
			}
		})
	}
}
