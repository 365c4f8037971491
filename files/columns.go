package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Optional lets files lack the named columns, as the tag `mr2:",optional"` does. They are then NULL, or zero.
func Optional(columns ...string) Option {
	columns = slices.Clone(columns)
	return setting(task.Call("Optional", columns), fileio.Reading&fileio.Columnar&^fileio.ReadOwn, func(s *settings) {
		for _, column := range columns {
			s.Edits = append(s.Edits, fileio.Edit{Column: column, Change: func(f *schema.Field) error {
				f.Optional = true
				return nil
			}})
		}
	})
}

// ColumnLayout is [TimeLayout] or [NumberLayout] for one column that is read, as the tag's option layout is.
func ColumnLayout(column, layout string) Option {
	return setting(task.Call("ColumnLayout", column, layout), fileio.Reading&fileio.Columnar&^fileio.ReadOwn, func(s *settings) {
		s.Edits = append(s.Edits, fileio.Edit{Column: column, Change: func(f *schema.Field) (err error) {
			f.Type, err = f.Type.With(schema.Stored{Layout: layout})
			return err
		}})
	})
}

// Where reads only the rows whose column compares so with a value: "=", "!=", "<", "<=", ">" or ">=".
// With several values, "=" and "!=" are SQL's IN and NOT IN. As there, NULL passes only "is null",
// which like "is not null" takes no value. A value is of the column's type, or converts to it exactly,
// as "2024-01-31" does to a date. Every Where must hold.
//
// The column is one of the row's, or that of k=v folders. Folders that are ruled out are not read,
// and nor are the row groups and pages of Parquet that their statistics rule out.
// The plan in the job's result says how many those were.
func Where(column, operator string, values ...any) Option {
	values = slices.Clone(values)
	return setting(task.Call("Where", append([]any{column, operator}, values...)...), fileio.Reading&fileio.Columnar, func(s *settings) {
		s.Filters = append(s.Filters, strings.TrimSpace(fmt.Sprintln(append([]any{column, operator}, values...)...)))
		s.Conditions = append(s.Conditions, func(shape *schema.Shape) (*dataset.Condition, error) {
			return dataset.NewCondition(shape, column, operator, values)
		})
	})
}
