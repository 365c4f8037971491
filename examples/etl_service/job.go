package main

import (
	"time"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

// sale is a row of an upload.
type sale struct {
	Time    time.Time
	Shop    string
	Product string
	Cents   int64
}

type shopDay struct{ Day, Shop string }

type productDay struct {
	shopDay
	Product string
}

type ranked struct {
	shopDay
	Cents int64
}

type report struct {
	Shop        string
	Cents       int64
	BestProduct string
	Day         string
}

func reportTable() table.Definition {
	return table.Definition{
		Name:        "daily_sales",
		Columns:     record.MustParse("shop:string,cents:bigint,best_product:string"),
		PartitionBy: record.MustParse("day:string"),
	}
}

func byProduct(c *stage.Context[productDay, int64], _ int64, s sale) error {
	return c.Emit(productDay{shopDay{s.Time.UTC().Format(time.DateOnly), s.Shop}, s.Product}, s.Cents)
}

func sumProduct(c *stage.Context[ranked, string], key productDay, amounts *stage.Values[productDay, int64]) error {
	var total int64
	for cents := range amounts.All() {
		total += cents
	}
	return c.Emit(ranked{key.shopDay, total}, key.Product)
}

// sumShop gets a shop's products of one day, the best first.
func sumShop(c *stage.Context[stage.None, report], key ranked, products *stage.Values[ranked, string]) error {
	r, first := report{Shop: key.Shop, Day: key.Day}, true
	for product := range products.All() {
		if first {
			r.BestProduct, first = product, false
		}
		r.Cents += products.Key().Cents
	}
	return c.Emit(stage.None{}, r)
}

func archiveTable() table.Definition {
	return table.Definition{Name: "sales", Columns: record.MustParse("time:datetime,shop:string,product:string,cents:bigint")}
}

// archive appends the rows of each accepted upload, once.
func archive(accepted string, w *table.Warehouse) pipeline.Pipeline {
	sales := pipeline.From(files.ReadCSV[sale](accepted, files.Header(), files.OnlyNew()))
	return op.Values(sales).To(table.Write(w, archiveTable().Name, table.Append()))
}

// dailySales replaces the days that the upload has, and leaves the others.
func dailySales(upload string, w *table.Warehouse) pipeline.Pipeline {
	sales := pipeline.From(files.ReadCSV[sale](upload, files.Header())).Named("upload")
	amounts := pipeline.AddMapper(sales, stage.MapFunc(byProduct)).Named("by product").Combine(stage.Sum[int64])
	products := pipeline.AddReducer(amounts, stage.ReduceFunc(sumProduct)).Named("sum products").
		SortBy(sortorder.Asc("Day"), sortorder.Asc("Shop"), sortorder.Desc("Cents")).
		GroupBy("Day", "Shop")
	return pipeline.AddReducer(products, stage.ReduceFunc(sumShop)).Named("sum shops").
		To(table.Write(w, reportTable().Name, table.Dynamic()))
}
