// Package jobs holds the benchmark's workloads, written as a user would write them.
package jobs

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/bench/internal/tpch"
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// Names lists the workloads.
func Names() []string { return append(OnText(), Field()...) }

// OnText lists those on tab-separated numbers and strings.
func OnText() []string {
	return []string{"wordcount", "aggregate", "sessions", "sort", "join", "split"}
}

// Field lists those with the formats and types of real ETL.
func Field() []string {
	return []string{"pricing", "shipping", "stations", "convert", "events", "upsert"}
}

// OnRecords lists those that are also written with records, under their name plus "-records".
func OnRecords() []string { return []string{"wordcount", "aggregate", "sort"} }

// New returns the named workload, from the files in one folder to a new one.
func New(name, in, out string) (pipeline.Pipeline, error) {
	build, ok := lo.Assign(tpch.Jobs(), map[string]func(in, out string) pipeline.Pipeline{
		"wordcount": wordcount, "aggregate": aggregate, "sessions": sessions, "sort": sort, "join": join, "split": split,
		"pricing": pricing, "shipping": shipping, "stations": stations, "convert": convert, "events": events, "upsert": upsert,
		"wordcount-records": wordcountOnRecords, "aggregate-records": aggregateOnRecords, "sort-records": sortOnRecords,
	})[name]
	if !ok {
		return pipeline.Pipeline{}, fmt.Errorf("there is no workload %q; they are %s",
			name, strings.Join(append(Names(), tpch.Names()...), ", "))
	}
	return build(in, out), nil
}

// keyed reads a file and makes a pair of each row.
func keyed[Row, K, V any](dir, name string, pair func(Row) (K, V)) pipeline.Builder[K, V] {
	rows := pipeline.From(files.ReadTSV[Row](filepath.Join(dir, name)))
	return pipeline.AddMapper(rows, stage.MapFunc(func(c *stage.Context[K, V], _ int64, row Row) error { return c.Emit(pair(row)) }))
}

type rank struct {
	Word  string
	Count int64
}

func tokenize(c *stage.Context[string, int64], _ int64, line string) error {
	for word := range strings.FieldsSeq(line) {
		if err := c.Emit(word, 1); err != nil {
			return err
		}
	}
	return nil
}

func sumCounts(c *stage.Context[rank, stage.None], word string, counts *stage.Values[string, int64]) error {
	var total int64
	for count := range counts.All() {
		total += count
	}
	return c.Emit(rank{word, total}, stage.None{})
}

func wordcount(in, out string) pipeline.Pipeline {
	lines := pipeline.From(files.ReadLines(filepath.Join(in, "wordcount.txt")))
	words := pipeline.AddMapper(lines, stage.MapFunc(tokenize)).Combine(stage.Sum[int64])
	return pipeline.AddReducer(words, stage.ReduceFunc(sumCounts)).
		SortBy(sortorder.Desc("Count"), sortorder.Asc("Word")).
		Partition(partitioner.TotalOrder()).
		AddReducer(stage.NewIdentityReducer).
		To(files.WriteTSV(out))
}

type payment struct {
	ID     string
	Amount int64
}

type total struct{ Count, Sum int64 }

func sumAmounts(c *stage.Context[string, total], id string, amounts *stage.Values[string, int64]) error {
	var t total
	for amount := range amounts.All() {
		t.Count++
		t.Sum += amount
	}
	return c.Emit(id, t)
}

func aggregate(in, out string) pipeline.Pipeline {
	amounts := keyed(in, "aggregate.tsv", func(p payment) (string, int64) { return p.ID, p.Amount })
	return pipeline.AddReducer(amounts, stage.ReduceFunc(sumAmounts)).To(files.WriteTSV(out))
}

type visit struct {
	User string
	Time int64
}

type click struct {
	visit
	Page string
}

type activity struct {
	Sessions  int64
	FirstPage string
}

func countSessions(c *stage.Context[string, activity], first visit, clicks *stage.Values[visit, string]) error {
	const maxGap = 1_800_000
	var a activity
	var last int64
	for page := range clicks.All() {
		now := clicks.Key().Time
		if a.Sessions == 0 {
			a = activity{1, page}
		} else if now-last > maxGap {
			a.Sessions++
		}
		last = now
	}
	return c.Emit(first.User, a)
}

func sessions(in, out string) pipeline.Pipeline {
	clicks := keyed(in, "sessions.tsv", func(c click) (visit, string) { return c.visit, c.Page }).
		SortBy(sortorder.Asc("User"), sortorder.Asc("Time")).
		GroupBy("User")
	return pipeline.AddReducer(clicks, stage.ReduceFunc(countSessions)).To(files.WriteTSV(out))
}

func sort(in, out string) pipeline.Pipeline {
	return keyed(in, "sort.tsv", func(p pipeline.Pair[string, string]) (string, string) { return p.Key, p.Value }).
		Partition(partitioner.TotalOrder()).
		AddReducer(stage.NewIdentityReducer).
		To(files.WriteTSV(out))
}

type customer struct {
	ID   int64
	Name string
}

type order struct{ ID, Customer, Amount int64 }

type purchase struct{ Order, Amount int64 }

type sale struct {
	Name   string
	Amount int64
}

func join(in, out string) pipeline.Pipeline {
	orders := keyed(in, "orders.tsv", func(o order) (int64, purchase) { return o.Customer, purchase{o.ID, o.Amount} })
	names := keyed(in, "customers.tsv", func(c customer) (int64, string) { return c.ID, c.Name })
	return pipeline.Join(orders, names, func(c *stage.Context[int64, sale], _ int64, p purchase, name string) error {
		return c.Emit(p.Order, sale{name, p.Amount})
	}).To(files.WriteTSV(out))
}

type note struct {
	ID   int64
	Text string
}

type shopNote struct {
	Shop string
	note
}

func split(in, out string) pipeline.Pipeline {
	return keyed(in, "split.tsv", func(n shopNote) (string, note) { return n.Shop, n.note }).
		AddReducer(stage.NewIdentityReducer).
		To(files.WriteTSV(out, files.SplitByIndex(0)))
}
