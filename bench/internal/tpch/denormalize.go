package tpch

import (
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

type lineItem struct {
	OrderKey      int64  `mr2:"l_orderkey"`
	PartKey       int64  `mr2:"l_partkey"`
	SuppKey       int64  `mr2:"l_suppkey"`
	LineNumber    int64  `mr2:"l_linenumber"`
	Quantity      money  `mr2:"l_quantity,decimal(15,2)"`
	ExtendedPrice money  `mr2:"l_extendedprice,decimal(15,2)"`
	Discount      money  `mr2:"l_discount,decimal(15,2)"`
	Tax           money  `mr2:"l_tax,decimal(15,2)"`
	ReturnFlag    string `mr2:"l_returnflag"`
	LineStatus    string `mr2:"l_linestatus"`
	ShipDate      date   `mr2:"l_shipdate"`
	CommitDate    date   `mr2:"l_commitdate"`
	ReceiptDate   date   `mr2:"l_receiptdate"`
	ShipInstruct  string `mr2:"l_shipinstruct"`
	ShipMode      string `mr2:"l_shipmode"`
	Comment       string `mr2:"l_comment"`
}

type wideItem struct {
	lineItem
	Brand     string `mr2:"p_brand"`
	OrderDate date   `mr2:"o_orderdate"`
	Customer  string `mr2:"c_name"`
	Nation    string `mr2:"n_name"`
}

func denormalize(in, out string) pipeline.Pipeline {
	type part struct {
		PPartKey int64
		PBrand   string
	}
	type customer struct {
		CCustKey, CNationKey int64
		CName                string
	}
	type placed struct {
		Order            int64
		Date             date
		Customer, Nation string
	}
	type located = op.Joined[customer, nation]
	type branded = op.Joined[lineItem, part]
	customers := op.Join(read[customer](in, "customer"), read[nation](in, "nation"), func(c customer) int64 {
		return c.CNationKey
	}, nation.key)
	bought := op.Join(read[order](in, "orders"), customers, order.customer, func(l located) int64 { return l.Left.CCustKey })
	orders := op.Map(bought, func(j op.Joined[order, located]) placed {
		return placed{j.Left.OOrderKey, j.Left.OOrderDate, j.Right.Left.CName, j.Right.Right.NName}
	})
	items := op.Join(read[lineItem](in, "lineitem"), read[part](in, "part"),
		func(i lineItem) int64 { return i.PartKey }, func(p part) int64 { return p.PPartKey })
	sales := op.Join(items, orders, func(b branded) int64 { return b.Left.OrderKey }, func(p placed) int64 { return p.Order })
	return op.Map(op.Values(sales), func(j op.Joined[branded, placed]) wideItem {
		return wideItem{j.Left.Left, j.Left.Right.PBrand, j.Right.Date, j.Right.Customer, j.Right.Nation}
	}).To(files.WriteParquet(out))
}
