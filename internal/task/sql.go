package task

import (
	"errors"
	"strings"

	"github.com/mr2/mr2/internal/schema"
)

// Database is a job's SQL engine.
type Database interface {
	// Mentions lists the names that a query takes for tables.
	Mentions(query string) ([]string, error)
	// Store runs a query, which can read the views, and returns splits of its rows.
	Store(views []View, query string, args []any, shape *schema.Shape) ([]Split, error)
	// Explain adds a query to the job's summary.
	Explain(query string, args []any) error
	// Read runs a query of few rows, with a column for each field. It calls begin for
	// the base of each row, and then end.
	Read(step *Step, query string, args []any, fields []schema.Field, begin func() schema.Ref, end func() error) error
}

// View is a name for a query.
type View struct {
	Name    string
	Columns []string
	Query   string
}

// Query is a statement that ran for a stage, with the engine's plan for it.
type Query struct{ Stage, SQL, Plan string }

// ErrSQL marks a failure of the SQL engine rather than of the user's code.
var ErrSQL = errors.New("the SQL engine failed")

// Identifier quotes a name for SQL.
func Identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal quotes a string for SQL, where it cannot be bound.
func Literal(text string) string { return `'` + strings.ReplaceAll(text, `'`, `''`) + `'` }
