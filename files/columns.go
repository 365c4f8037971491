package files

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// edit does to a named column what a tag could.
type edit struct {
	column string
	change func(f *schema.Field) error
}

// Optional lets files lack the named columns, as the tag `mr2:",optional"` does. They are then NULL, or zero.
func Optional(columns ...string) Option {
	columns = slices.Clone(columns)
	return setting("Optional", reading&columnar, func(s *settings) {
		for _, column := range columns {
			s.edits = append(s.edits, edit{column, func(f *schema.Field) error {
				f.Optional = true
				return nil
			}})
		}
	})
}

// ColumnLayout is [TimeLayout] or [NumberLayout] for one column that is read, as the tag's option layout is.
func ColumnLayout(column, layout string) Option {
	return setting("ColumnLayout", reading&columnar, func(s *settings) {
		s.edits = append(s.edits, edit{column, func(f *schema.Field) (err error) {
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
	return setting("Where", reading&columnar, func(s *settings) {
		s.conditions = append(s.conditions, func(shape *schema.Shape) (*dataset.Condition, error) {
			return dataset.NewCondition(shape, column, operator, values)
		})
	})
}

// describeParquet returns all the columns that files have.
func (s *settings) describeParquet(job *task.Job, inputs []dataset.File) (*schema.Columns, error) {
	type column struct{ name, declared, file string }
	var columns []*column
	byName := map[string]*column{}
	find := func(name string) *column {
		if byName[strings.ToLower(name)] == nil {
			columns = append(columns, &column{name: name})
			byName[strings.ToLower(name)] = columns[len(columns)-1]
		}
		return byName[strings.ToLower(name)]
	}
	for _, file := range inputs {
		names, types, err := parquet.Describe(job.FS, &file, job.Pool)
		if err = cmp.Or(err, job.Context.Err()); err != nil {
			return nil, err
		}
		for i, name := range names {
			if c := find(name); c.declared == "" {
				c.declared, c.file = types[i], file.Path
			} else if types[i] != "" && types[i] != c.declared {
				return nil, fmt.Errorf("column %q is %s in %s and %s in %s: choose one with the option Schema", name, c.declared, c.file, types[i], file.Path)
			}
		}
		for i := 0; s.fromFolders && i < len(file.Input.Partition); i++ {
			find(file.Input.Partition[i].Column)
		}
	}
	if len(columns) == 0 {
		return nil, errors.New("there is no file to take the columns from: give the option Schema")
	}
	return schema.Parse(strings.Join(lo.Map(columns, func(c *column, _ int) string {
		return schema.Declare(c.name, cmp.Or(c.declared, "string"))
	}), ","))
}
