package tpch

import (
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
)

func q7(in, out string) pipeline.Pipeline {
	type item struct {
		LOrderKey, LSuppKey       int64
		LExtendedPrice, LDiscount money
		LShipDate                 date
	}
	type order struct{ OOrderKey, OCustKey int64 }
	type supplied = op.Joined[item, national]
	type trade = op.Joined[supplied, national]
	type route struct {
		From, To string
		Year     int
	}
	years, nations := months(1995, time.January, 24), nationsNamed(in, "FRANCE", "GERMANY")
	shipped := op.Filter(read[item](in, "lineitem"), func(i item) bool { return years.has(i.LShipDate) })
	items := op.Join(shipped, suppliersIn(in, nations), func(i item) int64 { return i.LSuppKey }, national.key)
	placed := op.Join(read[order](in, "orders"), customersIn(in, nations), func(o order) int64 { return o.OCustKey }, national.key)
	orders := op.Map(placed, func(j op.Joined[order, national]) national { return national{j.Left.OOrderKey, j.Right.Nation} })
	trades := op.Join(items, orders, func(s supplied) int64 { return s.Left.LOrderKey }, national.key)
	abroad := op.Filter(trades, func(t trade) bool { return t.Left.Right.Nation != t.Right.Nation })
	volumes := op.MapPairs(abroad, func(_ int64, t trade) (route, money) {
		i := t.Left.Left
		return route{t.Left.Right.Nation, t.Right.Nation, i.LShipDate.Time().Year()}, net(i.LExtendedPrice, i.LDiscount)
	})
	return writeByKey(op.Aggregate(volumes, itself, op.Sum("value")), out)
}

func q8(in, out string) pipeline.Pipeline {
	type part struct {
		PPartKey int64
		PType    string
	}
	type item struct {
		LOrderKey, LPartKey, LSuppKey int64
		LExtendedPrice, LDiscount     money
	}
	type sale = op.Joined[item, order]
	parts := op.Filter(read[part](in, "part"), func(p part) bool { return p.PType == "ECONOMY ANODIZED STEEL" })
	items := op.SemiJoin(read[item](in, "lineitem"), parts, func(i item) int64 { return i.LPartKey }, func(p part) int64 {
		return p.PPartKey
	})
	buyers := customersIn(in, nationsOf(in, "AMERICA"))
	orders := op.SemiJoin(ordersIn(in, months(1995, time.January, 24)), buyers, order.customer, national.key)
	sales := op.Join(items, orders, func(i item) int64 { return i.LOrderKey }, order.key)
	supplied := op.Join(sales, suppliersIn(in, read[nation](in, "nation")), func(s sale) int64 { return s.Left.LSuppKey }, national.key)
	volumes := op.MapPairs(supplied, func(_ int64, j op.Joined[sale, national]) (int, share) {
		volume := net(j.Left.Left.LExtendedPrice, j.Left.Left.LDiscount)
		return j.Left.Right.OOrderDate.Time().Year(), share{lo.Ternary(j.Right.Nation == "BRAZIL", volume, money{}), volume}
	})
	shares := op.Aggregate(volumes, itself, op.Sum("Part", "Whole"))
	return writeByKey(op.Map(shares, func(s share) money { return s.Part.Div(s.Whole, 6) }), out)
}

func q9(in, out string) pipeline.Pipeline {
	type stock struct {
		PsPartKey, PsSuppKey int64
		PsSupplyCost         money
	}
	type item struct {
		LOrderKey, LPartKey, LSuppKey        int64
		LQuantity, LExtendedPrice, LDiscount money
	}
	type order struct {
		OOrderKey  int64
		OOrderDate date
	}
	type profit struct {
		Order, Supplier int64
		Amount          money
	}
	type dated = op.Joined[profit, order]
	type group struct {
		Nation string
		Year   int
	}
	green := partsNamed(in, func(name string) bool { return strings.Contains(name, "green") })
	stocks := op.SemiJoin(read[stock](in, "partsupp"), green, func(s stock) int64 { return s.PsPartKey }, itself)
	items := op.SemiJoin(read[item](in, "lineitem"), green, func(i item) int64 { return i.LPartKey }, itself)
	bought := op.Join(items, stocks,
		func(i item) supply { return supply{i.LPartKey, i.LSuppKey} }, func(s stock) supply { return supply{s.PsPartKey, s.PsSuppKey} })
	profits := op.Map(bought, func(j op.Joined[item, stock]) profit {
		i := j.Left
		return profit{i.LOrderKey, i.LSuppKey, net(i.LExtendedPrice, i.LDiscount).Sub(j.Right.PsSupplyCost.Mul(i.LQuantity))}
	})
	orders := op.Join(profits, read[order](in, "orders"), func(p profit) int64 { return p.Order }, func(o order) int64 {
		return o.OOrderKey
	})
	supplied := op.Join(orders, suppliersIn(in, read[nation](in, "nation")), func(d dated) int64 { return d.Left.Supplier }, national.key)
	amounts := op.MapPairs(supplied, func(_ int64, j op.Joined[dated, national]) (group, money) {
		return group{j.Right.Nation, j.Left.Right.OOrderDate.Time().Year()}, j.Left.Left.Amount
	})
	totals := withKeys(op.Aggregate(amounts, itself, op.Sum("value")))
	return op.Sort(totals, keyOf, sortorder.Asc("Nation"), sortorder.Desc("Year")).To(files.WriteTSV(out))
}

func q10(in, out string) pipeline.Pipeline {
	type item struct {
		LOrderKey                 int64
		LExtendedPrice, LDiscount money
		LReturnFlag               string
	}
	type customer struct {
		CCustKey, CNationKey              int64
		CAcctBal                          money
		CName, CAddress, CPhone, CComment string
	}
	type loser = op.Joined[customer, pipeline.Pair[int64, money]]
	type row struct {
		Key                             int64
		Name                            string
		Revenue, Balance                money
		Nation, Address, Phone, Comment string
	}
	returned := op.Filter(read[item](in, "lineitem"), func(i item) bool { return i.LReturnFlag == "R" })
	sales := op.Join(returned, ordersIn(in, months(1993, time.October, 3)), func(i item) int64 { return i.LOrderKey }, order.key)
	lost := op.Aggregate(op.MapPairs(sales, func(_ int64, j op.Joined[item, order]) (int64, money) {
		return j.Right.OCustKey, net(j.Left.LExtendedPrice, j.Left.LDiscount)
	}), itself, op.Sum("value"))
	customers := op.Join(read[customer](in, "customer"), withKeys(lost), func(c customer) int64 { return c.CCustKey }, keyOf)
	located := op.Join(customers, read[nation](in, "nation"), func(l loser) int64 { return l.Left.CNationKey }, nation.key)
	rows := op.Map(located, func(j op.Joined[loser, nation]) row {
		c := j.Left.Left
		return row{c.CCustKey, c.CName, j.Left.Right.Value, c.CAcctBal, j.Right.NName, c.CAddress, c.CPhone, c.CComment}
	})
	return op.Limit(op.Sort(rows, func(r row) money { return r.Revenue }, sortorder.Desc("key")), 20).To(files.WriteTSV(out))
}

func q11(in, out string) pipeline.Pipeline {
	type stock struct {
		PsPartKey, PsSuppKey, PsAvailQty int64
		PsSupplyCost                     money
	}
	type supplier struct{ SSuppKey int64 }
	type worth = pipeline.Pair[int64, money]
	suppliers := suppliersIn(in, nationsNamed(in, "GERMANY"))
	stocks := op.SemiJoin(read[stock](in, "partsupp"), suppliers, func(s stock) int64 { return s.PsSuppKey }, national.key)
	worths := withKeys(op.Aggregate(op.KeyBy(stocks, func(s stock) int64 { return s.PsPartKey }), func(s stock) money {
		return s.PsSupplyCost.Mul(scalar.NewDecimal(s.PsAvailQty, 0))
	}, op.Sum("value")))
	// The query's fraction, 0.0001 divided by the scale, is one over the number of suppliers.
	count := op.CountByKey(op.Values(read[supplier](in, "supplier")))
	least := op.WithValue(op.Aggregate(worths, valueOf, op.Sum("value")), count, func(total money, n int64) money {
		return total.Div(scalar.NewDecimal(n, 0), 12)
	})
	important := op.Lookup(worths, least, func(w worth, least map[none]money) (worth, bool) { return w, w.Value.Cmp(least[none{}]) > 0 })
	return writeGreatestFirst(important, out)
}

func q12(in, out string) pipeline.Pipeline {
	type item struct {
		LOrderKey                            int64
		LShipDate, LCommitDate, LReceiptDate date
		LShipMode                            string
	}
	type order struct {
		OOrderKey      int64
		OOrderPriority string
	}
	type counts struct{ High, Low int64 }
	year := months(1994, time.January, 12)
	late := op.Filter(read[item](in, "lineitem"), func(i item) bool {
		return year.has(i.LReceiptDate) && i.LCommitDate < i.LReceiptDate && i.LShipDate < i.LCommitDate &&
			(i.LShipMode == "MAIL" || i.LShipMode == "SHIP")
	})
	joined := op.Join(late, read[order](in, "orders"), func(i item) int64 { return i.LOrderKey }, func(o order) int64 {
		return o.OOrderKey
	})
	byMode := op.MapPairs(joined, func(_ int64, j op.Joined[item, order]) (string, counts) {
		isHigh := j.Right.OOrderPriority == "1-URGENT" || j.Right.OOrderPriority == "2-HIGH"
		return j.Left.LShipMode, lo.Ternary(isHigh, counts{High: 1}, counts{Low: 1})
	})
	return writeByKey(op.Aggregate(byMode, itself, op.Sum("High", "Low")), out)
}
