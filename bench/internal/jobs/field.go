package jobs

import (
	"math"
	"path/filepath"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/files"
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

func addPrices(a, b prices) prices {
	return prices{a.Quantity.Add(b.Quantity), a.Gross.Add(b.Gross), a.Net.Add(b.Net), a.Charged.Add(b.Charged), a.Count + b.Count}
}

func pricing(in, out string) pipeline.Pipeline {
	one := scalar.NewDecimal(100, 2)
	items := files.ReadParquet[pricedItem](filepath.Join(in, "lineitem.parquet"), files.Where("l_shipdate", "<=", "1998-09-02"))
	return pipeline.AddMapper(pipeline.From(items), stage.MapFunc(func(c *stage.Context[flags, prices], _ int64, item pricedItem) error {
		net := item.Price.Mul(one.Sub(item.Discount))
		return c.Emit(item.flags, prices{item.Quantity, item.Price, net, net.Mul(one.Add(item.Tax)), 1})
	})).Combine(addPrices).AddReducer(stage.NewIdentityReducer).To(files.WriteTSV(out))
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

func firstTen(c *stage.Context[revenue, stage.None], _ revenue, ranked *stage.Values[revenue, stage.None]) error {
	n := 0
	for range ranked.All() {
		if n++; n > 10 {
			break
		} else if err := c.Emit(ranked.Key(), stage.None{}); err != nil {
			return err
		}
	}
	return nil
}

func shipping(in, out string) pipeline.Pipeline {
	one, day := scalar.NewDecimal(100, 2), scalar.NewDate(1995, 3, 15)
	buyers := pipeline.NewLookup(files.ReadParquet[buyer](filepath.Join(in, "customer.parquet"), files.Where("c_mktsegment", "=", "BUILDING")),
		func(b buyer) int64 { return b.Key })
	orders := pipeline.From(files.ReadParquet[placedOrder](filepath.Join(in, "orders.parquet"), files.Where("o_orderdate", "<", day)))
	wanted := pipeline.AddMapper(orders, stage.MapFunc(func(c *stage.Context[int64, stage.None], _ int64, o placedOrder) error {
		if _, ok := buyers.Get(c, o.Customer); !ok {
			return nil
		}
		return c.Emit(o.Key, stage.None{})
	}))
	items := pipeline.From(files.ReadParquet[shippedItem](filepath.Join(in, "lineitem.parquet"), files.Where("l_shipdate", ">", day)))
	nets := pipeline.AddMapper(items, stage.MapFunc(func(c *stage.Context[int64, scalar.Decimal], _ int64, item shippedItem) error {
		return c.Emit(item.Order, item.Price.Mul(one.Sub(item.Discount)))
	}))
	totals := pipeline.Join(nets, wanted, func(c *stage.Context[int64, scalar.Decimal], order int64, net scalar.Decimal, _ stage.None) error {
		return c.Emit(order, net)
	}).Combine(scalar.Decimal.Add)
	return pipeline.AddReducer(totals, stage.ReduceFunc(func(c *stage.Context[revenue, stage.None], order int64, total *stage.Values[int64, scalar.Decimal]) (err error) {
		for sum := range total.All() {
			err = c.Emit(revenue{order, sum}, stage.None{})
		}
		return err
	})).SortBy(sortorder.Desc("Total"), sortorder.Asc("Order")).GroupBy().Reducers(1).
		AddReducer(stage.ReduceFunc(firstTen)).To(files.WriteTSV(out)).Using(buyers)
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
	return pipeline.AddReducer(readings, stage.ReduceFunc(func(c *stage.Context[string, climate], station string, all *stage.Values[string, tenths]) (err error) {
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
	byDay := files.SplitByFunc("day", func(_ eventID, a data.Activity) string { return scalar.DateOf(a.Time).String() })
	return pipeline.AddMapper(rows, stage.MapFunc(func(c *stage.Context[eventID, data.Activity], _ int64, e data.Event) error {
		return c.Emit(eventID{e.ID}, e.Activity)
	})).AddReducer(stage.ReduceFunc(func(c *stage.Context[eventID, data.Activity], id eventID, copies *stage.Values[eventID, data.Activity]) error {
		for first := range copies.All() {
			return c.Emit(id, first)
		}
		return nil
	})).To(files.WriteParquet(out, byDay, files.HiveLayout()))
}

func upsert(in, out string) pipeline.Pipeline {
	orders := pipeline.From(files.ReadParquet[data.Order](filepath.Join(in, "orders.parquet")))
	changes := pipeline.From(files.ReadCSV[data.Change](filepath.Join(in, "changes.csv"), files.Header()))
	versions := pipeline.Union(
		pipeline.AddMapper(orders, stage.MapFunc(func(c *stage.Context[int64, data.Change], _ int64, o data.Order) error {
			return c.Emit(o.Key, data.Change{Seq: math.MinInt64, Order: o})
		})),
		pipeline.AddMapper(changes, stage.MapFunc(func(c *stage.Context[int64, data.Change], _ int64, change data.Change) error {
			return c.Emit(change.Key, change)
		})))
	return pipeline.AddReducer(versions, stage.ReduceFunc(func(c *stage.Context[stage.None, data.Order], _ int64, all *stage.Values[int64, data.Change]) error {
		latest := data.Change{Seq: math.MinInt64}
		for change := range all.All() {
			if change.Seq >= latest.Seq {
				latest = change
			}
		}
		if latest.Op == "D" {
			return nil
		}
		return c.Emit(stage.None{}, latest.Order)
	})).To(files.WriteParquet(out))
}
