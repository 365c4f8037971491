package scalar_test

import (
	"fmt"
	"time"

	"github.com/mr2/mr2/scalar"
)

func ExampleDecimal() {
	price, discount := scalar.MustParseDecimal("19.99"), scalar.NewDecimal(15, 2)
	net := price.Sub(price.Mul(discount))
	fmt.Println(net, net.Round(2), net.Err())
	// Output: 16.9915 16.99 <nil>
}

func ExampleDate() {
	ordered := scalar.NewDate(2024, time.February, 27)
	due := ordered + 3
	fmt.Println(due, due.Time().Weekday(), due > ordered)
	// Output: 2024-03-01 Friday true
}
