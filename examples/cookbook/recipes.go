package main

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func (in inputs) recipes(out, failures pipeline.Sink) map[string]func() pipeline.Pipeline {
	orders, customers, changes, discounts := in.orders, in.customers, in.changes, in.discounts
	return map[string]func() pipeline.Pipeline{
		"Filter and reshape": func() pipeline.Pipeline {
			large := op.Filter(orders, func(o Order) bool { return o.Amount.Cmp(scalar.NewDecimal(900, 0)) > 0 })
			tax := func(o Order) Share { return Share{o.ID, o.Amount.Mul(scalar.MustParseDecimal("0.19")).Round(2)} }
			return op.Values(op.Map(large, tax)).To(out)
		},
		"Count the elements of a list": func() pipeline.Pipeline {
			tags := op.FlatMap(orders, func(o Order) []string { return o.Tags })
			return op.CountByKey(op.KeyBy(tags, func(tag string) string { return tag })).To(out)
		},
		"Totals for each key": func() pipeline.Pipeline {
			type totals struct {
				Orders int64
				Sum    scalar.Decimal
				Since  time.Time
			}
			return op.Aggregate(op.KeyBy(orders, buyer), func(o Order) totals { return totals{Sum: o.Amount, Since: o.Placed} },
				op.Count("Orders"), op.Sum("Sum"), op.Min("Since")).To(out)
		},
		"Distinct counts and quantiles": func() pipeline.Pipeline {
			type day struct {
				Buyers int64
				Median scalar.Decimal
			}
			byDay := op.KeyBy(orders, func(o Order) scalar.Date { return scalar.DateOf(o.Placed) })
			return op.Aggregate(byDay, func(o Order) day { return day{Median: o.Amount} },
				op.DistinctCount("Buyers", buyer), op.Quantile("Median", 0.5)).To(out)
		},
		"Distinct values": func() pipeline.Pipeline {
			return op.Keys(op.Distinct(op.KeyBy(customers, func(c Customer) string { return c.City }))).To(out)
		},
		"The latest row of each key": func() pipeline.Pipeline {
			return op.Map(op.Latest(op.KeyBy(orders, buyer), placed), orderID).To(out)
		},
		"The top three of each key": func() pipeline.Pipeline {
			return op.Map(op.TopN(op.KeyBy(orders, buyer), 3, amount), orderID).To(out)
		},
		"Sort, and keep the first rows": func() pipeline.Pipeline {
			return op.Map(op.Limit(op.Sort(orders, placed, sortorder.Desc("key")), 10), orderID).To(out)
		},
		"Running totals": func() pipeline.Pipeline {
			return op.InOrder(op.KeyBy(orders, buyer), placed, func(_ int64, orders iter.Seq[Order], emit func(Share)) {
				var total scalar.Decimal
				for o := range orders {
					total = total.Add(o.Amount)
					emit(Share{o.ID, total})
				}
			}).To(out)
		},
		"Sessions": func() pipeline.Pipeline {
			return op.Sessions(op.KeyBy(orders, buyer), placed, 24*time.Hour, func(_ int64, orders iter.Seq[Order]) int {
				return len(slices.Collect(orders))
			}).To(out)
		},
		"Join, then group": func() pipeline.Pipeline {
			joined := op.Join(orders, customers, buyer, customerID)
			sales := op.MapPairs(joined, func(_ int64, j op.Joined[Order, Customer]) (string, Order) {
				return j.Right.City, j.Left
			})
			return op.Aggregate(sales, amount, op.Sum("value")).To(out)
		},
		"Rows with no partner": func() pipeline.Pipeline {
			return op.Values(op.AntiJoin(customers, orders, customerID, buyer)).To(out)
		},
		"Compare two inputs by key": func() pipeline.Pipeline {
			known, bought := op.NewInput(customers, customerID), op.NewInput(orders, buyer)
			return op.CoGroup(func(g *op.Group[int64], emit func(bool)) {
				if known.IsIn(g) != bought.IsIn(g) {
					emit(known.IsIn(g))
				}
			}, known, bought).To(out)
		},
		"Look up in a small branch": func() pipeline.Pipeline {
			locals := op.KeyBy(op.Filter(customers, func(c Customer) bool { return c.City == "Oslo" }), customerID)
			return op.Values(op.Lookup(orders, locals, func(o Order, locals map[int64]Customer) (int64, bool) {
				_, isLocal := locals[o.Customer]
				return o.ID, isLocal
			})).To(out)
		},
		"Use a total in every row": func() pipeline.Pipeline {
			largest := op.Aggregate(op.Values(orders), amount, op.Max("value"))
			return op.Values(op.WithValue(orders, largest, func(o Order, largest scalar.Decimal) Share {
				return Share{o.ID, largest.Sub(o.Amount)}
			})).To(out)
		},
		"Apply a change feed": func() pipeline.Pipeline {
			return op.Upsert(customers, changes, customerID, func(c Change) int64 { return c.Seq },
				func(c Change) (Customer, bool) { return c.Customer, !c.Deleted }).To(out)
		},
		"The latest rate before": func() pipeline.Pipeline {
			priced := op.LeftAsOfJoin(orders, discounts, buyer, func(d Discount) int64 { return d.Customer },
				placed, func(d Discount) time.Time { return d.Since }, op.Within(3*24*time.Hour))
			return op.MapPairs(priced, func(_ int64, j op.Joined[Order, *Discount]) (int64, *int64) {
				if j.Right == nil {
					return j.Left.ID, nil
				}
				return j.Left.ID, &j.Right.Percent
			}).To(out)
		},
		"Ranks and moving sums": func() pipeline.Pipeline {
			type line struct {
				Order, Rank   int64
				Balance, Week scalar.Decimal
				Previous      *scalar.Decimal
			}
			start := func(o Order) line { return line{Order: o.ID, Balance: o.Amount, Week: o.Amount, Previous: &o.Amount} }
			return op.Window(op.KeyBy(orders, buyer), placed, start,
				op.Rank("Rank"), op.Sum("Balance"), op.OverTime(7*24*time.Hour, 0, op.Sum("Week")), op.Lag(1, "Previous")).To(out)
		},
		"History of a dimension": func() pipeline.Pipeline {
			type version struct {
				Percent   int64
				ValidFrom time.Time  `mr2:",local"`
				ValidTo   *time.Time `mr2:",local"`
			}
			byCustomer := op.KeyBy(discounts, func(d Discount) int64 { return d.Customer })
			return op.Window(byCustomer, func(d Discount) time.Time { return d.Since },
				func(d Discount) version { return version{d.Percent, d.Since, &d.Since} }, op.Lead(1, "ValidTo")).To(out)
		},
		"Call a service": func() pipeline.Pipeline {
			failed := stage.NewOutput[files.BadRow]("failed")
			countries := op.MapBatches(op.KeyBy(customers, customerID), 100, locate,
				op.Concurrency(16), op.Rate(500), op.Retries(3), op.Reject(failed, 1000))
			return countries.To(out).Output(failed, failures)
		},
		"Parse a field that can be wrong": func() pipeline.Pipeline {
			failed := stage.NewOutput[files.BadRow]("failed")
			parse := func(c Customer) (int64, error) {
				return strconv.ParseInt(strings.Replace(c.City, "Oslo", "150", 1), 10, 64)
			}
			return op.TryMap(op.KeyBy(customers, customerID), parse, op.Reject(failed, 100)).To(out).Output(failed, failures)
		},
		"Check before committing": func() pipeline.Pipeline {
			checked := op.Check(orders, op.Unique("ids", orderID), op.NoNull("Tags"), op.AtLeast(200),
				op.Every("no refunds", func(o Order) bool { return o.Amount.Sign() >= 0 }))
			return op.Map(checked, orderID).To(out)
		},
	}
}
