package tpch

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
)

func q19(in, out string) pipeline.Pipeline {
	type part struct {
		PPartKey, PSize    int64
		PBrand, PContainer string
	}
	type item struct {
		LPartKey                             int64
		LQuantity, LExtendedPrice, LDiscount money
		LShipInstruct, LShipMode             string
	}
	type sale = op.Joined[item, part]
	type class struct {
		containers  []string
		size        int64
		least, most money
	}
	classes := map[string]class{
		"Brand#12": {[]string{"SM CASE", "SM BOX", "SM PACK", "SM PKG"}, 5, whole(1), whole(11)},
		"Brand#23": {[]string{"MED BAG", "MED BOX", "MED PKG", "MED PACK"}, 10, whole(10), whole(20)},
		"Brand#34": {[]string{"LG CASE", "LG BOX", "LG PACK", "LG PKG"}, 15, whole(20), whole(30)},
	}
	parts := op.Filter(read[part](in, "part"), func(p part) bool {
		c := classes[p.PBrand]
		return p.PSize >= 1 && p.PSize <= c.size && slices.Contains(c.containers, p.PContainer)
	})
	items := op.Filter(read[item](in, "lineitem"), func(i item) bool {
		return i.LShipInstruct == "DELIVER IN PERSON" && (i.LShipMode == "AIR" || i.LShipMode == "AIR REG")
	})
	joined := op.Join(items, parts, func(i item) int64 { return i.LPartKey }, func(p part) int64 { return p.PPartKey })
	sales := op.Filter(joined, func(s sale) bool {
		c := classes[s.Right.PBrand]
		return s.Left.LQuantity.Cmp(c.least) >= 0 && s.Left.LQuantity.Cmp(c.most) <= 0
	})
	revenue := func(s sale) money { return net(s.Left.LExtendedPrice, s.Left.LDiscount) }
	return op.Aggregate(op.Values(sales), revenue, op.Sum("value")).To(files.WriteTSV(out))
}

func q20(in, out string) pipeline.Pipeline {
	type stock struct{ PsPartKey, PsSuppKey, PsAvailQty int64 }
	type item struct {
		LPartKey, LSuppKey int64
		LQuantity          money
		LShipDate          date
	}
	type contact struct{ SName, SAddress string }
	type supplier struct {
		SSuppKey, SNationKey int64
		contact
	}
	type compared = op.Joined[stock, pipeline.Pair[supply, money]]
	year, forest := months(1994, time.January, 12), partsNamed(in, func(name string) bool { return strings.HasPrefix(name, "forest") })
	shipped := op.Filter(read[item](in, "lineitem"), func(i item) bool { return year.has(i.LShipDate) })
	items := op.SemiJoin(shipped, forest, func(i item) int64 { return i.LPartKey }, itself)
	bySupply := op.KeyBy(items, func(i item) supply { return supply{i.LPartKey, i.LSuppKey} })
	sold := withKeys(op.Aggregate(bySupply, func(i item) money { return i.LQuantity }, op.Sum("value")))
	stocks := op.Join(read[stock](in, "partsupp"), sold, func(s stock) supply { return supply{s.PsPartKey, s.PsSuppKey} }, keyOf)
	excess := op.Filter(stocks, func(c compared) bool { return whole(2*c.Left.PsAvailQty).Cmp(c.Right.Value) > 0 })
	canada := nationsNamed(in, "CANADA")
	local := op.SemiJoin(read[supplier](in, "supplier"), canada, func(s supplier) int64 { return s.SNationKey }, nation.key)
	chosen := op.SemiJoin(local, excess, func(s supplier) int64 { return s.SSuppKey }, func(c compared) int64 { return c.Left.PsSuppKey })
	return op.Sort(op.Map(chosen, func(s supplier) contact { return s.contact }), itself).To(files.WriteTSV(out))
}

func q21(in, out string) pipeline.Pipeline {
	type supplier struct {
		SSuppKey, SNationKey int64
		SName                string
	}
	type item struct {
		LOrderKey, LSuppKey       int64
		LCommitDate, LReceiptDate date
	}
	type order struct {
		OOrderKey    int64
		OOrderStatus string
	}
	type delay = op.Joined[item, supplier]
	// spread has the least and the greatest of an order's suppliers, and of those that were late.
	type spread struct{ Order, Least, Greatest, LeastLate, GreatestLate int64 }
	isLate, orderOf := func(i item) bool { return i.LReceiptDate > i.LCommitDate }, func(d delay) int64 { return d.Left.LOrderKey }
	arabia := nationsNamed(in, "SAUDI ARABIA")
	suppliers := op.SemiJoin(read[supplier](in, "supplier"), arabia, func(s supplier) int64 { return s.SNationKey }, nation.key)
	late := op.Join(op.Filter(read[item](in, "lineitem"), isLate), suppliers,
		func(i item) int64 { return i.LSuppKey }, func(s supplier) int64 { return s.SSuppKey })
	finished := op.Filter(read[order](in, "orders"), func(o order) bool { return o.OOrderStatus == "F" })
	delays := op.SemiJoin(late, finished, orderOf, func(o order) int64 { return o.OOrderKey })
	items := op.SemiJoin(read[item](in, "lineitem"), delays, func(i item) int64 { return i.LOrderKey }, orderOf)
	spreads := op.Aggregate(items, func(i item) spread {
		if isLate(i) {
			return spread{i.LOrderKey, i.LSuppKey, i.LSuppKey, i.LSuppKey, i.LSuppKey}
		}
		return spread{i.LOrderKey, i.LSuppKey, i.LSuppKey, math.MaxInt64, 0}
	}, op.First("Order"), op.Min("Least", "LeastLate"), op.Max("Greatest", "GreatestLate"))
	oneToBlame := op.Filter(spreads, func(s spread) bool { return s.Least != s.Greatest && s.LeastLate == s.GreatestLate })
	blamed := op.SemiJoin(delays, oneToBlame, orderOf, func(s spread) int64 { return s.Order })
	counts := withKeys(op.CountByKey(op.KeyBy(blamed, func(d delay) string { return d.Right.SName })))
	return op.Limit(op.Sort(counts, itself, sortorder.Desc("Value")), 100).To(files.WriteTSV(out))
}

func q22(in, out string) pipeline.Pipeline {
	type customer struct {
		CCustKey int64
		CPhone   string
		CAcctBal money
	}
	type order struct{ OCustKey int64 }
	type total struct {
		Customers int64
		Balance   money
	}
	codes, totalOf := []string{"13", "31", "23", "29", "30", "18", "17"}, func(c customer) total { return total{Balance: c.CAcctBal} }
	customers := op.Filter(read[customer](in, "customer"), func(c customer) bool { return slices.Contains(codes, c.CPhone[:2]) })
	inCredit := op.Values(op.Filter(customers, func(c customer) bool { return c.CAcctBal.Sign() > 0 }))
	mean := op.Aggregate(inCredit, func(c customer) money { return c.CAcctBal }, op.Mean("value"))
	rich := op.Lookup(customers, mean, func(c customer, mean map[none]money) (customer, bool) {
		return c, c.CAcctBal.Cmp(mean[none{}]) > 0
	})
	idle := op.AntiJoin(rich, read[order](in, "orders"), func(c customer) int64 { return c.CCustKey }, func(o order) int64 {
		return o.OCustKey
	})
	byCode := op.KeyBy(idle, func(c customer) string { return c.CPhone[:2] })
	return writeByKey(op.Aggregate(byCode, totalOf, op.Count("Customers"), op.Sum("Balance")), out)
}
