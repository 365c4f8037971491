package main

import (
	"math/rand/v2"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

type Order struct {
	ID, Customer int64
	Amount       scalar.Decimal `mr2:",decimal(9,2)"`
	Placed       time.Time      `mr2:",local"`
	Tags         []string
}

type Customer struct {
	ID   int64
	City string
}

type Change struct {
	Customer
	Seq     int64
	Deleted bool
}

type Share struct {
	Order  int64
	Amount scalar.Decimal
}

type Discount struct {
	Customer int64
	Since    time.Time `mr2:",local"`
	Percent  int64
}

func buyer(o Order) int64           { return o.Customer }
func placed(o Order) time.Time      { return o.Placed }
func amount(o Order) scalar.Decimal { return o.Amount }
func orderID(o Order) int64         { return o.ID }
func customerID(c Customer) int64   { return c.ID }

type inputs struct {
	orders    pipeline.Builder[int64, Order]
	customers pipeline.Builder[int64, Customer]
	changes   pipeline.Builder[int64, Change]
	discounts pipeline.Builder[int64, Discount]
}

// generate makes some orders with no customer, and some customers with no order.
func generate() inputs {
	random, minutes := rand.New(rand.NewPCG(1, 2)), rand.New(rand.NewPCG(3, 4)).Perm(20_000)
	city := func() string { return []string{"Oslo", "Lima", "Pune"}[random.IntN(3)] }
	return inputs{
		pipeline.From(pipeline.Slice(lo.Times(200, func(i int) Order {
			at := time.Date(2024, 1, 1, 0, minutes[i], 0, 0, time.UTC)
			return Order{
				int64(i), 2 + random.Int64N(20), scalar.NewDecimal(random.Int64N(100_000), 2), at,
				[]string{"gift", "rush"}[:random.IntN(3)],
			}
		}))),
		pipeline.From(pipeline.Slice(lo.Times(20, func(i int) Customer { return Customer{int64(i), city()} }))),
		pipeline.From(pipeline.Slice(lo.Times(20, func(i int) Change {
			return Change{Customer{random.Int64N(25), city()}, int64(i), i%4 == 0}
		}))),
		pipeline.From(pipeline.Slice(lo.Times(60, func(i int) Discount {
			return Discount{random.Int64N(20), time.Date(2024, 1, 1, 0, minutes[3*i], 0, 0, time.UTC), random.Int64N(30)}
		}))),
	}
}
