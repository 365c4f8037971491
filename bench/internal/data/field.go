package data

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
)

// draw gives the values of one row, which depend on its number alone.
type draw struct{ *rand.Rand }

func (g *generator) draw(table uint64, i int) draw {
	return draw{rand.New(rand.NewPCG(g.Seed<<8+table, xxh3.HashString(strconv.Itoa(i))))}
}

func (d draw) oneOf(choices ...string) string   { return choices[d.IntN(len(choices))] }
func (d draw) money(cents int64) scalar.Decimal { return scalar.NewDecimal(d.Int64N(cents), 2) }
func (d draw) hex(digits int) string {
	return fmt.Sprintf("%016x%016x", d.Uint64(), d.Uint64())[:digits]
}

func (d draw) word() string {
	return d.oneOf("quick", "final", "pending", "bold", "even", "silent", "express", "regular", "deposits", "requests", "packages",
		"accounts", "sleep", "wake", "above", "among", "slyly,", "boldly.", "pinto", "foxes", "ideas", "dolphins")
}

func (d draw) remark(words int) string {
	return strings.Join(lo.Times(words, func(int) string { return d.word() }), " ")
}

// writeRows writes one file of n rows.
func writeRows[T any](
	g *generator, name string, n int, row func(i int) T, sink func(string, ...files.Option) pipeline.Sink, options ...files.Option,
) error {
	out := filepath.Join(g.dir, name+".parts")
	rows := pipeline.AddMapper(pipeline.From(pipeline.Slice([]int{n})),
		stage.MapFunc(func(c *stage.Context[stage.None, T], _ int64, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = c.Emit(stage.None{}, row(i))
			}
			return err
		}))
	if _, err := job.Run(context.Background(), rows.To(sink(out, options...))); err != nil {
		return err
	}
	parts, err := filepath.Glob(filepath.Join(out, "part-*"))
	return errors.Join(err, os.Rename(lo.FirstOrEmpty(parts), filepath.Join(g.dir, name)), os.RemoveAll(out))
}

func (g *generator) orderDate(key int) scalar.Date {
	return scalar.NewDate(1992, 1, 1) + scalar.Date(g.draw('d', key).IntN(2406))
}

func (g *generator) lineItem(i int) LineItem {
	d, ordered := g.draw('l', i), g.orderDate(i/4)
	shipped := ordered + 1 + scalar.Date(d.IntN(121))
	return LineItem{
		int64(i / 4), d.Int64N(200_000), d.Int64N(10_000), int32(1 + i%4), scalar.NewDecimal(1+d.Int64N(50), 0), d.money(10_000_000),
		d.money(11), d.money(9),
		d.oneOf("A", "N", "R"), d.oneOf("F", "O"), shipped, ordered + 30 + scalar.Date(d.IntN(61)), shipped + 1 + scalar.Date(d.IntN(30)),
		d.oneOf("COLLECT COD", "DELIVER IN PERSON", "NONE", "TAKE BACK RETURN"),
		d.oneOf("AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"), d.remark(4),
	}
}

func (g *generator) order(d draw, key int) Order {
	return Order{
		int64(key), int64(d.IntN(g.scaled(150_000))), d.oneOf("F", "O", "P"), d.money(50_000_000), g.orderDate(key),
		d.oneOf("1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"), fmt.Sprintf("Clerk#%09d", d.IntN(1000)), 0, d.remark(8),
	}
}

func (g *generator) orders() error {
	return writeRows(g, "orders.parquet", g.scaled(1_500_000), func(i int) Order { return g.order(g.draw('o', i), i) }, files.WriteParquet)
}

func (g *generator) pricing() error {
	return writeRows(g, "lineitem.parquet", g.scaled(6_000_000), g.lineItem, files.WriteParquet)
}

func (g *generator) shipping() error {
	return errors.Join(g.pricing(), g.orders(), writeRows(g, "customer.parquet", g.scaled(150_000), func(i int) customer {
		d := g.draw('c', i)
		return customer{
			int64(i), fmt.Sprintf("Customer#%09d", i), d.hex(20), d.Int32N(25), fmt.Sprintf("%014d", d.Int64N(1e14)), d.money(1_000_000),
			d.oneOf("AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"), d.remark(4),
		}
	}, files.WriteParquet))
}

func (g *generator) convert() error {
	return writeRows(g, "lineitem.csv", g.scaled(6_000_000), g.lineItem, files.WriteCSV, files.Header())
}

// upsert has a tenth of its changes delete, and a seventh add new orders.
func (g *generator) upsert() error {
	return errors.Join(g.orders(), writeRows(g, "changes.csv", g.scaled(500_000), func(i int) Change {
		d := g.draw('u', i)
		return Change{int64(i), string("DUUUUUUUUU"[d.IntN(10)]), g.order(d, d.IntN(g.scaled(1_750_000)))}
	}, files.WriteCSV, files.Header()))
}

func (g *generator) stations() error {
	names := lo.Times(413, func(i int) string { return string(g.letters([]byte{'A' + byte(i%26)}, 3+i%12)) })
	return g.write("measurements.txt", g.scaled(50_000_000), func(line []byte, _ int) []byte {
		return lo.Must(scalar.NewDecimal(g.Int64N(1200)-400, 1).AppendText(append(append(line, names[g.IntN(len(names))]...), ';')))
	})
}

// events sends one event in twenty again, unchanged.
func (g *generator) events() (err error) {
	const parts = 4
	for part := range parts {
		err = errors.Join(err, writeRows(g, fmt.Sprintf("events-%d.jsonl.gz", part), g.scaled(3_000_000)/parts, func(i int) (e Event) {
			i = i*parts + part
			if g.IntN(20) == 0 {
				i = max(0, i-g.IntN(100_000))
			}
			d := g.draw('e', i)
			e.ID, e.Time = d.hex(32), scalar.NewDate(2024, 3, 1).Time().Add(time.Duration(i)*300*time.Millisecond)
			e.User.ID, e.User.Country = d.Int64N(300_000), d.oneOf("BR", "CN", "DE", "IN", "US")
			e.Page, e.Tags = fmt.Sprintf("/shop/%s/%d", d.word(), d.IntN(20_000)), []string{d.word(), d.word()}[:d.IntN(3)]
			if e.Kind = d.oneOf("view", "view", "view", "click", "cart", "buy"); e.Kind == "buy" {
				e.Cents = new(d.Int64N(50_000))
			}
			e.Agent = fmt.Sprint(`Mozilla/5.0 (X11; Linux x86_64) "build" `, d.IntN(90))
			return e
		}, files.WriteJSON, files.Compress("gz"), files.TimeLayout("2006-01-02T15:04:05.000Z")))
	}
	return err
}
