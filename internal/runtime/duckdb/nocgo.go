//go:build !cgo

package duckdb

import (
	"context"
	"fmt"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/warehouse"
)

var errNoCgo = fmt.Errorf("%w: it is DuckDB, and this program was built without cgo: build it with CGO_ENABLED=1 and a C compiler",
	sqlplan.ErrFailed)

func openFor(*engine.Job) (database, error) { return nil, errNoCgo }

// Describe fails.
func Describe(context.Context, warehouse.Warehouse, string, []any) (*schema.Columns, error) {
	return nil, errNoCgo
}

// ExplainSorts fails.
func ExplainSorts(context.Context, *plan.Plan) ([]engine.Query, error) { return nil, errNoCgo }
