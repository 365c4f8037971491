package tpch

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
)

func q13(in, out string) pipeline.Pipeline {
	type customer struct{ CCustKey int64 }
	type order struct {
		OCustKey int64
		OComment string
	}
	type count = pipeline.Pair[int64, int64]
	orders := op.Filter(read[order](in, "orders"), func(o order) bool { return !hasInOrder(o.OComment, "special", "requests") })
	counts := withKeys(op.CountByKey(op.KeyBy(orders, func(o order) int64 { return o.OCustKey })))
	customers := op.LeftJoin(read[customer](in, "customer"), counts, func(c customer) int64 { return c.CCustKey }, keyOf)
	spread := op.CountByKey(op.KeyBy(customers, func(j op.Joined[customer, *count]) int64 { return lo.FromPtr(j.Right).Value }))
	return op.Sort(withKeys(spread), itself, sortorder.Desc("Value"), sortorder.Desc("Key")).To(files.WriteTSV(out))
}

func q14(in, out string) pipeline.Pipeline {
	type item struct {
		LPartKey                  int64
		LExtendedPrice, LDiscount money
		LShipDate                 date
	}
	type part struct {
		PPartKey int64
		PType    string
	}
	month := months(1995, time.September, 1)
	items := op.Filter(read[item](in, "lineitem"), func(i item) bool { return month.has(i.LShipDate) })
	sales := op.Join(items, read[part](in, "part"), func(i item) int64 { return i.LPartKey }, func(p part) int64 { return p.PPartKey })
	total := op.Aggregate(op.Values(sales), func(j op.Joined[item, part]) share {
		revenue := net(j.Left.LExtendedPrice, j.Left.LDiscount)
		return share{lo.Ternary(strings.HasPrefix(j.Right.PType, "PROMO"), revenue, money{}), revenue}
	}, op.Sum("Part", "Whole"))
	return op.Map(total, func(s share) money { return s.Part.Mul(whole(100)).Div(s.Whole, 6) }).To(files.WriteTSV(out))
}

func q15(in, out string) pipeline.Pipeline {
	type item struct {
		LSuppKey                  int64
		LExtendedPrice, LDiscount money
		LShipDate                 date
	}
	type supplier struct {
		SSuppKey                int64
		SName, SAddress, SPhone string
	}
	type earner = op.Joined[supplier, pipeline.Pair[int64, money]]
	quarter := months(1996, time.January, 3)
	items := op.Filter(read[item](in, "lineitem"), func(i item) bool { return quarter.has(i.LShipDate) })
	revenues := withKeys(op.Aggregate(op.KeyBy(items, func(i item) int64 { return i.LSuppKey }), func(i item) money {
		return net(i.LExtendedPrice, i.LDiscount)
	}, op.Sum("value")))
	best := op.SemiJoin(revenues, op.Aggregate(revenues, valueOf, op.Max("value")), valueOf, itself)
	earners := op.Join(read[supplier](in, "supplier"), best, func(s supplier) int64 { return s.SSuppKey }, keyOf)
	return writeByKey(op.MapPairs(earners, func(_ int64, e earner) (supplier, money) { return e.Left, e.Right.Value }), out)
}

func q16(in, out string) pipeline.Pipeline {
	type kind struct {
		PBrand, PType string
		PSize         int64
	}
	type part struct {
		PPartKey int64
		kind
	}
	type stock struct{ PsPartKey, PsSuppKey int64 }
	type supplier struct {
		SSuppKey int64
		SComment string
	}
	type stocked = op.Joined[stock, part]
	sizes := []int64{49, 14, 23, 45, 19, 3, 36, 9}
	parts := op.Filter(read[part](in, "part"), func(p part) bool {
		return slices.Contains(sizes, p.PSize) && p.PBrand != "Brand#45" && !strings.HasPrefix(p.PType, "MEDIUM POLISHED")
	})
	bad := op.Filter(read[supplier](in, "supplier"), func(s supplier) bool { return hasInOrder(s.SComment, "Customer", "Complaints") })
	stocks := op.Join(read[stock](in, "partsupp"), parts, func(s stock) int64 { return s.PsPartKey }, func(p part) int64 {
		return p.PPartKey
	})
	supplierOf := func(s stocked) int64 { return s.Left.PsSuppKey }
	good := op.AntiJoin(stocks, bad, supplierOf, func(s supplier) int64 { return s.SSuppKey })
	byKind := op.KeyBy(good, func(s stocked) kind { return s.Right.kind })
	return writeGreatestFirst(withKeys(op.Aggregate(byKind, supplierOf, op.DistinctCount("value", supplierOf))), out)
}

func q17(in, out string) pipeline.Pipeline {
	type part struct {
		PPartKey           int64
		PBrand, PContainer string
	}
	type item struct {
		LPartKey                  int64
		LQuantity, LExtendedPrice money
	}
	type compared = op.Joined[item, pipeline.Pair[int64, money]]
	partOf, fifth := func(i item) int64 { return i.LPartKey }, scalar.NewDecimal(2, 1)
	parts := op.Filter(read[part](in, "part"), func(p part) bool { return p.PBrand == "Brand#23" && p.PContainer == "MED BOX" })
	items := op.SemiJoin(read[item](in, "lineitem"), parts, partOf, func(p part) int64 { return p.PPartKey })
	means := withKeys(op.Aggregate(items, func(i item) money { return i.LQuantity }, op.Mean("value")))
	small := op.Filter(op.Join(items, means, partOf, keyOf), func(c compared) bool {
		return c.Left.LQuantity.Cmp(c.Right.Value.Mul(fifth)) < 0
	})
	total := op.Aggregate(op.Values(small), func(c compared) money { return c.Left.LExtendedPrice }, op.Sum("value"))
	return op.Map(total, func(total money) money { return total.Div(whole(7), 6) }).To(files.WriteTSV(out))
}

func q18(in, out string) pipeline.Pipeline {
	type item struct {
		LOrderKey int64
		LQuantity money
	}
	type pricedOrder struct {
		order
		OTotalPrice money
	}
	type customer struct {
		CCustKey int64
		CName    string
	}
	type large = op.Joined[pricedOrder, pipeline.Pair[int64, money]]
	type row struct {
		Name            string
		Customer, Order int64
		Date            date
		Price, Quantity money
	}
	byOrder, many := op.KeyBy(read[item](in, "lineitem"), func(i item) int64 { return i.LOrderKey }), whole(300)
	quantities := op.Aggregate(byOrder, func(i item) money { return i.LQuantity }, op.Sum("value"))
	chosen := withKeys(op.Filter(quantities, func(quantity money) bool { return quantity.Cmp(many) > 0 }))
	orders := op.Join(read[pricedOrder](in, "orders"), chosen, pricedOrder.key, keyOf)
	placed := op.Join(orders, read[customer](in, "customer"),
		func(l large) int64 { return l.Left.OCustKey }, func(c customer) int64 { return c.CCustKey })
	rows := op.Map(placed, func(j op.Joined[large, customer]) row {
		o := j.Left.Left
		return row{j.Right.CName, o.OCustKey, o.OOrderKey, o.OOrderDate, o.OTotalPrice, j.Left.Right.Value}
	})
	return op.Limit(op.Sort(rows, itself, sortorder.Desc("Price"), sortorder.Asc("Date")), 100).To(files.WriteTSV(out))
}
