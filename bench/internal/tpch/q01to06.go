package tpch

import (
	"strings"
	"time"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
)

func q1(in, out string) pipeline.Pipeline {
	type flags struct{ LReturnFlag, LLineStatus string }
	type item struct {
		flags
		LQuantity, LExtendedPrice, LDiscount, LTax money
		LShipDate                                  date
	}
	type summary struct {
		Quantity, Gross, Net, Charged         money
		MeanQuantity, MeanPrice, MeanDiscount money
		Count                                 int64
	}
	last := scalar.NewDate(1998, 12, 1) - 90
	items := op.Filter(read[item](in, "lineitem"), func(i item) bool { return i.LShipDate <= last })
	return writeByKey(op.Aggregate(op.KeyBy(items, func(i item) flags { return i.flags }), func(i item) summary {
		net := net(i.LExtendedPrice, i.LDiscount)
		return summary{i.LQuantity, i.LExtendedPrice, net, net.Mul(one.Add(i.LTax)), i.LQuantity, i.LExtendedPrice, i.LDiscount, 0}
	}, op.Sum("Quantity", "Gross", "Net", "Charged"), op.Mean("MeanQuantity", "MeanPrice", "MeanDiscount"), op.Count("Count")), out)
}

func q2(in, out string) pipeline.Pipeline {
	type part struct {
		PPartKey, PSize int64
		PMfgr, PType    string
	}
	type supplier struct {
		SSuppKey, SNationKey              int64
		SAcctBal                          money
		SName, SAddress, SPhone, SComment string
	}
	type stock struct {
		PsPartKey, PsSuppKey int64
		PsSupplyCost         money
	}
	type located = op.Joined[supplier, nation]
	type stocked = op.Joined[stock, part]
	type offer = op.Joined[stocked, located]
	type price = pipeline.Pair[int64, money]
	type row struct {
		Balance                       money
		Supplier, Nation              string
		Part                          int64
		Mfgr, Address, Phone, Comment string
	}
	parts := op.Filter(read[part](in, "part"), func(p part) bool { return p.PSize == 15 && strings.HasSuffix(p.PType, "BRASS") })
	suppliers := op.Join(read[supplier](in, "supplier"), nationsOf(in, "EUROPE"), func(s supplier) int64 {
		return s.SNationKey
	}, nation.key)
	stocks := op.Join(read[stock](in, "partsupp"), parts, func(s stock) int64 { return s.PsPartKey }, func(p part) int64 {
		return p.PPartKey
	})
	offers := op.Join(stocks, suppliers, func(s stocked) int64 { return s.Left.PsSuppKey }, func(l located) int64 {
		return l.Left.SSuppKey
	})
	priceOf := func(o offer) price { return price{Key: o.Left.Left.PsPartKey, Value: o.Left.Left.PsSupplyCost} }
	least := op.Aggregate(op.KeyBy(op.Map(offers, priceOf), keyOf), valueOf, op.Min("value"))
	rows := op.Map(op.SemiJoin(offers, withKeys(least), priceOf, itself), func(o offer) row {
		s, p := o.Right.Left, o.Left.Right
		return row{s.SAcctBal, s.SName, o.Right.Right.NName, p.PPartKey, p.PMfgr, s.SAddress, s.SPhone, s.SComment}
	})
	return op.Limit(op.Sort(rows, itself, sortorder.Desc("Balance"), sortorder.Asc("Nation")), 100).To(files.WriteTSV(out))
}

func q3(in, out string) pipeline.Pipeline {
	type customer struct {
		CCustKey    int64
		CMktSegment string
	}
	type urgentOrder struct {
		order
		OShipPriority int64
	}
	type item struct {
		LOrderKey                 int64
		LExtendedPrice, LDiscount money
		LShipDate                 date
	}
	type row struct {
		Order    int64
		Revenue  money
		Date     date
		Priority int64
	}
	day := scalar.NewDate(1995, 3, 15)
	customers := op.Filter(read[customer](in, "customer"), func(c customer) bool { return c.CMktSegment == "BUILDING" })
	early := op.Filter(read[urgentOrder](in, "orders"), func(o urgentOrder) bool { return o.OOrderDate < day })
	orders := op.SemiJoin(early, customers, urgentOrder.customer, func(c customer) int64 { return c.CCustKey })
	items := op.Filter(read[item](in, "lineitem"), func(i item) bool { return i.LShipDate > day })
	sales := op.Join(items, orders, func(i item) int64 { return i.LOrderKey }, urgentOrder.key)
	rows := op.Aggregate(sales, func(j op.Joined[item, urgentOrder]) row {
		return row{j.Left.LOrderKey, net(j.Left.LExtendedPrice, j.Left.LDiscount), j.Right.OOrderDate, j.Right.OShipPriority}
	}, op.Sum("Revenue"), op.First("Order", "Date", "Priority"))
	return op.Limit(op.Sort(rows, itself, sortorder.Desc("Revenue"), sortorder.Asc("Date")), 10).To(files.WriteTSV(out))
}

func q4(in, out string) pipeline.Pipeline {
	type order struct {
		OOrderKey      int64
		OOrderDate     date
		OOrderPriority string
	}
	type item struct {
		LOrderKey                 int64
		LCommitDate, LReceiptDate date
	}
	quarter := months(1993, time.July, 3)
	orders := op.Filter(read[order](in, "orders"), func(o order) bool { return quarter.has(o.OOrderDate) })
	late := op.Filter(read[item](in, "lineitem"), func(i item) bool { return i.LCommitDate < i.LReceiptDate })
	delayed := op.SemiJoin(orders, late, func(o order) int64 { return o.OOrderKey }, func(i item) int64 { return i.LOrderKey })
	return writeByKey(op.CountByKey(op.KeyBy(delayed, func(o order) string { return o.OOrderPriority })), out)
}

func q5(in, out string) pipeline.Pipeline {
	type item struct {
		LOrderKey, LSuppKey       int64
		LExtendedPrice, LDiscount money
	}
	type placed = op.Joined[order, national]
	type sale = op.Joined[item, placed]
	asia := nationsOf(in, "ASIA")
	orders := op.Join(ordersIn(in, months(1994, time.January, 12)), customersIn(in, asia), order.customer, national.key)
	sales := op.Join(read[item](in, "lineitem"), orders, func(i item) int64 { return i.LOrderKey }, func(p placed) int64 {
		return p.Left.key()
	})
	local := op.SemiJoin(sales, suppliersIn(in, asia), func(s sale) national {
		return national{s.Left.LSuppKey, s.Right.Right.Nation}
	}, itself)
	byNation := op.KeyBy(local, func(s sale) string { return s.Right.Right.Nation })
	revenue := op.Aggregate(byNation, func(s sale) money { return net(s.Left.LExtendedPrice, s.Left.LDiscount) }, op.Sum("value"))
	return writeGreatestFirst(withKeys(revenue), out)
}

func q6(in, out string) pipeline.Pipeline {
	type item struct {
		LQuantity, LExtendedPrice, LDiscount money
		LShipDate                            date
	}
	year, least, most, few := months(1994, time.January, 12), scalar.NewDecimal(5, 2), scalar.NewDecimal(7, 2), whole(24)
	items := op.Filter(read[item](in, "lineitem"), func(i item) bool {
		return year.has(i.LShipDate) && i.LDiscount.Cmp(least) >= 0 && i.LDiscount.Cmp(most) <= 0 && i.LQuantity.Cmp(few) < 0
	})
	forgone := func(i item) money { return i.LExtendedPrice.Mul(i.LDiscount) }
	return op.Aggregate(op.Values(items), forgone, op.Sum("value")).To(files.WriteTSV(out))
}
