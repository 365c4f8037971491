package data

import (
	"time"

	"github.com/mr2/mr2/scalar"
)

// LineItem is a row of lineitem.parquet and lineitem.csv. The three tables have TPC-H's columns and sizes, not its values.
type LineItem struct {
	Order        int64          `mr2:"l_orderkey"`
	Part         int64          `mr2:"l_partkey"`
	Supplier     int64          `mr2:"l_suppkey"`
	Number       int32          `mr2:"l_linenumber"`
	Quantity     scalar.Decimal `mr2:"l_quantity,decimal(15,2)"`
	Price        scalar.Decimal `mr2:"l_extendedprice,decimal(15,2)"`
	Discount     scalar.Decimal `mr2:"l_discount,decimal(15,2)"`
	Tax          scalar.Decimal `mr2:"l_tax,decimal(15,2)"`
	ReturnFlag   string         `mr2:"l_returnflag"`
	Status       string         `mr2:"l_linestatus"`
	Shipped      scalar.Date    `mr2:"l_shipdate"`
	Promised     scalar.Date    `mr2:"l_commitdate"`
	Received     scalar.Date    `mr2:"l_receiptdate"`
	Instructions string         `mr2:"l_shipinstruct"`
	Mode         string         `mr2:"l_shipmode"`
	Comment      string         `mr2:"l_comment"`
}

// Order is a row of orders.parquet.
type Order struct {
	Key          int64          `mr2:"o_orderkey"`
	Customer     int64          `mr2:"o_custkey"`
	Status       string         `mr2:"o_orderstatus"`
	Total        scalar.Decimal `mr2:"o_totalprice,decimal(15,2)"`
	Date         scalar.Date    `mr2:"o_orderdate"`
	Priority     string         `mr2:"o_orderpriority"`
	Clerk        string         `mr2:"o_clerk"`
	ShipPriority int32          `mr2:"o_shippriority"`
	Comment      string         `mr2:"o_comment"`
}

// Change is a row of changes.csv. A higher Seq is later, and the Op D deletes.
type Change struct {
	Seq int64  `mr2:"seq"`
	Op  string `mr2:"op"`
	Order
}

type customer struct {
	Key     int64          `mr2:"c_custkey"`
	Name    string         `mr2:"c_name"`
	Address string         `mr2:"c_address"`
	Nation  int32          `mr2:"c_nationkey"`
	Phone   string         `mr2:"c_phone"`
	Balance scalar.Decimal `mr2:"c_acctbal,decimal(15,2)"`
	Segment string         `mr2:"c_mktsegment"`
	Comment string         `mr2:"c_comment"`
}

// Event is a line of events-*.jsonl.gz.
type Event struct {
	ID string `mr2:"id"`
	Activity
}

// Activity is an Event without its id.
type Activity struct {
	Time time.Time `mr2:"time,local"`
	Kind string    `mr2:"kind"`
	User struct {
		ID      int64  `mr2:"id"`
		Country string `mr2:"country"`
	} `mr2:"user"`
	Page  string   `mr2:"page"`
	Cents *int64   `mr2:"cents"`
	Tags  []string `mr2:"tags"`
	Agent string   `mr2:"agent"`
}
