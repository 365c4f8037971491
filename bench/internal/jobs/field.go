package jobs

import (
	"math"
	"path/filepath"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

type pricedItem struct {
	flags
	Quantity scalar.Decimal `mr2:"l_quantity"`
	Price    scalar.Decimal `mr2:"l_extendedprice"`
	Discount scalar.Decimal `mr2:"l_discount"`
	Tax      scalar.Decimal `mr2:"l_tax"`
	Shipped  scalar.Date    `mr2:"l_shipdate"`
}

type flags struct {
	Returned string `mr2:"l_returnflag"`
	Status   string `mr2:"l_linestatus"`
}

type prices struct {
	Quantity, Gross, Net, Charged scalar.Decimal
	Count                         int64
}

func pricing(in, out string) pipeline.Pipeline {
	one := scalar.NewDecimal(100, 2)
	items := pipeline.From(files.ReadParquet[pricedItem](filepath.Join(in, "lineitem.parquet"),
		files.Where("l_shipdate", "<=", "1998-09-02")))
	return op.Aggregate(op.KeyBy(items, func(item pricedItem) flags { return item.flags }), func(item pricedItem) prices {
		net := item.Price.Mul(one.Sub(item.Discount))
		return prices{Quantity: item.Quantity, Gross: item.Price, Net: net, Charged: net.Mul(one.Add(item.Tax))}
	}, op.Sum("Quantity", "Gross", "Net", "Charged"), op.Count("Count")).To(files.WriteTSV(out))
}

type buyer struct {
	Key     int64  `mr2:"c_custkey"`
	Segment string `mr2:"c_mktsegment"`
}

type placedOrder struct {
	Key      int64       `mr2:"o_orderkey"`
	Customer int64       `mr2:"o_custkey"`
	Date     scalar.Date `mr2:"o_orderdate"`
}

type shippedItem struct {
	Order    int64          `mr2:"l_orderkey"`
	Price    scalar.Decimal `mr2:"l_extendedprice"`
	Discount scalar.Decimal `mr2:"l_discount"`
	Shipped  scalar.Date    `mr2:"l_shipdate"`
}

type revenue struct {
	Order int64
	Total scalar.Decimal `mr2:",decimal(38,4)"`
}

func shipping(in, out string) pipeline.Pipeline {
	one, day := scalar.NewDecimal(100, 2), scalar.NewDate(1995, 3, 15)
	buyers := pipeline.From(files.ReadParquet[buyer](filepath.Join(in, "customer.parquet"), files.Where("c_mktsegment", "=", "BUILDING")))
	orders := pipeline.From(files.ReadParquet[placedOrder](filepath.Join(in, "orders.parquet"), files.Where("o_orderdate", "<", day)))
	items := pipeline.From(files.ReadParquet[shippedItem](filepath.Join(in, "lineitem.parquet"), files.Where("l_shipdate", ">", day)))
	type placed = op.Joined[placedOrder, buyer]
	bought := op.Join(orders, buyers, func(o placedOrder) int64 { return o.Customer }, func(b buyer) int64 { return b.Key })
	unshipped := op.Join(items, bought, func(item shippedItem) int64 { return item.Order }, func(p placed) int64 { return p.Left.Key })
	totals := op.Aggregate(unshipped, func(j op.Joined[shippedItem, placed]) revenue {
		return revenue{j.Left.Order, j.Left.Price.Mul(one.Sub(j.Left.Discount))}
	}, op.First("Order"), op.Sum("Total"))
	return op.TopN(op.Values(totals), 10, func(r revenue) revenue { return r }, sortorder.Desc("Total"), sortorder.Asc("Order")).
		To(files.WriteTSV(out))
}

type measurement struct {
	Station string
	Degrees float64
}

// tenths sums up temperatures, in tenths of a degree.
type tenths struct{ Min, Max, Sum, Count int64 }

type climate struct {
	Min, Max   scalar.Decimal
	Sum, Count int64
}

func stations(in, out string) pipeline.Pipeline {
	rows := pipeline.From(files.ReadTSV[measurement](filepath.Join(in, "measurements.txt"), files.Separator(";")))
	readings := pipeline.AddMapper(rows, stage.MapFunc(func(c *stage.Context[string, tenths], _ int64, m measurement) error {
		t := int64(math.RoundToEven(m.Degrees * 10))
		return c.Emit(m.Station, tenths{t, t, t, 1})
	})).Combine(func(a, b tenths) tenths {
		return tenths{min(a.Min, b.Min), max(a.Max, b.Max), a.Sum + b.Sum, a.Count + b.Count}
	})
	return pipeline.AddReducer(readings,
		stage.ReduceFunc(func(c *stage.Context[string, climate], station string, all *stage.Values[string, tenths]) (err error) {
			for t := range all.All() {
				err = c.Emit(station, climate{scalar.NewDecimal(t.Min, 1), scalar.NewDecimal(t.Max, 1), t.Sum, t.Count})
			}
			return err
		})).To(files.WriteTSV(out))
}

func convert(in, out string) pipeline.Pipeline {
	items := pipeline.From(files.ReadCSV[data.LineItem](filepath.Join(in, "lineitem.csv"), files.Header()))
	return pipeline.AddMapper(items, stage.NewValuesMapper).To(files.WriteParquet(out))
}

type eventID struct {
	ID string `mr2:"id"`
}

func events(in, out string) pipeline.Pipeline {
	rows := pipeline.From(files.ReadJSON[data.Event](filepath.Join(in, "events-*.jsonl.gz")))
	byID := op.MapPairs(rows, func(_ int64, e data.Event) (eventID, data.Activity) { return eventID{e.ID}, e.Activity })
	byDay := files.SplitByFunc("day", func(_ eventID, a data.Activity) string { return scalar.DateOf(a.Time).String() })
	return op.Distinct(byID).To(files.WriteParquet(out, byDay, files.HiveLayout()))
}

func upsert(in, out string) pipeline.Pipeline {
	orders := pipeline.From(files.ReadParquet[data.Order](filepath.Join(in, "orders.parquet")))
	changes := pipeline.From(files.ReadCSV[data.Change](filepath.Join(in, "changes.csv"), files.Header()))
	return op.Upsert(orders, changes, func(o data.Order) int64 { return o.Key }, func(c data.Change) int64 { return c.Seq },
		func(c data.Change) (data.Order, bool) { return c.Order, c.Op != "D" }).To(files.WriteParquet(out))
}
