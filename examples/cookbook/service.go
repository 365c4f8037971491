package main

import (
	"context"

	"github.com/samber/lo"
)

// locate stands in for a service that knows the country of each customer.
func locate(ctx context.Context, customers []Customer) ([]string, error) {
	countries := map[string]string{"Oslo": "Norway", "Lima": "Peru", "Pune": "India"}
	return lo.Map(customers, func(c Customer, _ int) string { return countries[c.City] }), ctx.Err()
}
