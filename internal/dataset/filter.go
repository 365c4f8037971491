package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Condition compares one column with constants, as SQL does: NULL passes only "is null".
type Condition struct {
	// Field is the row's column, unless only folders have it.
	schema.Field
	InRow    bool
	Operator string
	// values have the type Type.NonNull(). Several are a set, for = and !=.
	values []schema.Ref
	// Whether a value passes that is below, equal to or above the constant.
	passes [3]bool
}

// NewCondition converts values to the type of a column of shape, exactly.
func NewCondition(shape *schema.Shape, column, operator string, values []any) (*Condition, error) {
	c := &Condition{Field: schema.Field{Name: column}, Operator: strings.ToLower(operator)}
	var known bool
	c.passes, known = map[string][3]bool{
		"=": {false, true, false}, "!=": {true, false, true}, "<": {true, false, false}, "<=": {true, true, false},
		">": {false, false, true}, ">=": {false, true, true}, "is null": {}, "is not null": {true, true, true},
	}[c.Operator]
	if !known {
		return nil, fmt.Errorf("the operator %q is not one of =, !=, <, <=, >, >=, is null and is not null", operator)
	} else if strings.HasPrefix(c.Operator, "is") != (len(values) == 0) || len(values) > 1 && c.passes[0] != c.passes[2] {
		return nil, fmt.Errorf("the operator %q does not take %d values", operator, len(values))
	}
	columns := shape.Flat()
	i, err := text.FieldNamed(column, columns)
	if c.InRow = err == nil && i >= 0; c.InRow {
		c.Field = columns[i]
	} else if err == nil {
		c.Type, err = schema.Compile(reflect.PointerTo(cmp.Or(reflect.TypeOf(lo.FirstOrEmpty(values)), reflect.TypeFor[string]())))
	}
	if err == nil && !c.Type.IsScalar() {
		err = fmt.Errorf("%s cannot be compared", c.Type)
	}
	for i := 0; i < len(values) && err == nil; i++ {
		c.values = append(c.values, schema.New(c.Type.NonNull().Go))
		err = convert(values[i], c.Type.NonNull(), c.values[i])
	}
	if err != nil {
		return nil, text.InColumn(column, err)
	}
	slices.SortFunc(c.values, c.Type.NonNull().Compare)
	return c, nil
}

func convert(value any, to *schema.Type, r schema.Ref) error {
	if value == nil {
		return errors.New(`nothing compares with NULL: use the operator "is null"`)
	} else if reflect.TypeOf(value) == to.Go {
		to.Reflect(r).Set(reflect.ValueOf(value))
		return nil
	}
	from, err := schema.Compile(reflect.TypeOf(value))
	if err != nil {
		return err
	}
	given, plain := schema.New(from.Go), *to
	from.Reflect(given).Set(reflect.ValueOf(value))
	if from.IsNull(given) {
		return convert(nil, to, r)
	}
	plain.Layout, plain.Precision, plain.Bits, plain.Unsigned = "", 0, 0, false
	formatted, err := new(text.Style).Append(nil, from, given)
	return cmp.Or(err, new(text.Style).Parse(formatted, &plain, r, new(schema.Arena)))
}

// Holds reports whether the value at r, of the column's type, passes.
func (c *Condition) Holds(r schema.Ref) bool {
	if c.Type.IsNull(r) {
		return c.WantsNull()
	}
	t, r, _ := c.Type.Deref(r)
	if len(c.values) == 1 {
		return c.passes[1+t.Compare(r, c.values[0])]
	} else if _, found := slices.BinarySearchFunc(c.values, r, t.Compare); found {
		return c.passes[1]
	}
	return c.passes[0]
}

// Values returns the constants, of the type Type.NonNull().
func (c *Condition) Values() []schema.Ref { return c.values }

// WantsNull reports whether NULL passes. Then nothing else does.
func (c *Condition) WantsNull() bool { return c.passes == [3]bool{} }

// MayHold reports whether some value from least to greatest could pass. They are not NULL.
func (c *Condition) MayHold(least, greatest schema.Ref) bool {
	t := c.Type.NonNull()
	if len(c.values) != 1 && c.passes[0] {
		return true
	}
	return slices.ContainsFunc(c.values, func(value schema.Ref) bool {
		low, high := t.Compare(least, value), t.Compare(greatest, value)
		return c.passes[0] && low < 0 || c.passes[1] && low <= 0 && high >= 0 || c.passes[2] && high > 0
	})
}

// Filter is conditions that must all hold.
type Filter []*Condition

// Prune returns the files whose k=v folders do not rule them out.
func (t *Target) Prune(files []File) (kept []File, _ error) {
	if t.Filter == nil {
		return files, nil
	}
	values := json.NewDecoder(&t.Style, new(schema.Arena))
	for _, file := range files {
		holds, levels := true, lo.Map(file.Input.Partition, func(v task.PartitionValue, _ int) string { return v.Column })
		for _, c := range t.Filter {
			i, err := text.NewFinder(levels).Find(c.Field)
			r := schema.New(c.Type.Go)
			if err == nil && i >= 0 && (t.FromFolders || !c.InRow) {
				if t.Shape.Schema != nil && c.InRow {
					r = schema.RefOf(new(schema.Cell))
				}
				err = parseFolder(values, file.Input.Partition[i], &c.Field, r)
				holds = holds && err == nil && c.Holds(r)
			} else if !c.InRow {
				err = cmp.Or(err, errors.New("a filter needs it among the row's columns, or as a k=v folder"))
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.Path, text.InColumn(c.Name, err))
			}
		}
		if holds {
			kept = append(kept, file)
		}
	}
	return kept, nil
}
