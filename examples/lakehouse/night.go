package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

// order lacks the column placed, whose values an update keeps.
type order struct {
	ID       int64
	Customer string
	Amount   scalar.Decimal
}

type change struct {
	ID       int64
	Customer string
	Amount   scalar.Decimal
	Deleted  bool
}

// keepCurrent is a night's work on the sample's table. It returns the orders that are left.
func keepCurrent(ctx context.Context, dir string) (orders []string, _ error) {
	const table = "default.orders"
	lake, err := sqlitecatalog.Open("lake", filepath.Join(dir, "catalog.db"), dir)
	if err != nil {
		return nil, err
	}
	feed := op.Values(pipeline.From(pipeline.Slice([]change{
		{ID: 1, Customer: "ann", Amount: scalar.NewDecimal(2499, 2)},
		{ID: 3, Deleted: true},
		{ID: 4, Customer: "cy", Amount: scalar.NewDecimal(700, 2)},
	})))
	if _, err := job.Run(ctx, feed.To(iceberg.Write(lake, table, iceberg.Upsert("id"), iceberg.DeleteWhen("Deleted")))); err != nil {
		return nil, err
	}
	if _, err := iceberg.Delete(ctx, lake, table, iceberg.Where("customer", "=", "bob")); err != nil {
		return nil, err
	}
	if _, err := iceberg.Compact(ctx, lake, table); err != nil {
		return nil, err
	}
	if err := iceberg.Expire(ctx, lake, table, 0); err != nil { // Now no file has bob's rows.
		return nil, err
	}
	describe := func(o order) string { return fmt.Sprintf("%d %s %.2f", o.ID, o.Customer, o.Amount.Float64()) }
	left := op.Map(op.Values(pipeline.From(iceberg.Read[order](lake, table))), describe)
	_, err = job.Run(ctx, left.To(pipeline.Into(&orders)))
	slices.Sort(orders)
	return orders, err
}
