// Package parquet reads and writes Parquet.
package parquet

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/parquet-go/parquet-go"

	"github.com/mr2/mr2/internal/schema"
)

// Decimals are written with the most digits that DuckDB and Spark read.
const (
	DecimalPrecision = 38
	// DefaultDecimalScale is MaxCompute's.
	DefaultDecimalScale = 18
	decimalBytes        = 16
)

// orderedGroup keeps its fields in their own order, where parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

type namedNode struct {
	parquet.Node
	name string
}

func (n namedNode) Name() string { return n.name }

// Value is for writing Go values by reflection, which this package does not do.
func (n namedNode) Value(reflect.Value) reflect.Value { return reflect.Value{} }

func groupOf(fields []schema.Field, scale int) (parquet.Node, error) {
	group := orderedGroup{Group: parquet.Group{}}
	for _, f := range fields {
		node, err := nodeOf(f.Type, scale)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		group.Group[f.Name], group.fields = node, append(group.fields, namedNode{node, f.Name})
	}
	if len(fields) == 0 {
		return nil, errors.New("there are no columns to write")
	}
	return group, nil
}

func nodeOf(t *schema.Type, scale int) (node parquet.Node, err error) {
	switch plain := t.NonNull(); plain.Kind {
	case schema.Bool:
		node = parquet.Leaf(parquet.BooleanType)
	case schema.Int:
		node = parquet.Int(8 * int(plain.Size))
	case schema.Uint:
		node = parquet.Uint(8 * int(plain.Size))
	case schema.Float:
		if node = parquet.Leaf(parquet.DoubleType); plain.Size == 4 {
			node = parquet.Leaf(parquet.FloatType)
		}
	case schema.String:
		node = withShortBounds(parquet.String())
	case schema.Bytes:
		node = withShortBounds(parquet.Leaf(parquet.ByteArrayType))
	case schema.Time:
		node = parquet.Timestamp(parquet.Microsecond)
	case schema.Decimal:
		node = parquet.Decimal(scale, DecimalPrecision, parquet.FixedLenByteArrayType(decimalBytes))
	case schema.Struct:
		node, err = groupOf(plain.Fields, scale)
	case schema.Map:
		var key parquet.Node
		if key, err = nodeOf(plain.Key, scale); plain.Key.AllowsNull() {
			err = fmt.Errorf("the keys of %s could be NULL, which Parquet does not allow", plain)
		} else if err == nil {
			if node, err = nodeOf(plain.Elem, scale); err == nil {
				node = parquet.Map(key, node)
			}
		}
	default:
		if node, err = nodeOf(plain.Elem, scale); err == nil {
			node = parquet.List(node)
		}
	}
	if err == nil && t.AllowsNull() {
		node = parquet.Optional(node)
	}
	return node, err
}

// leavesOf returns how many of the file's columns a type takes.
func leavesOf(t *schema.Type) (n int) {
	switch t = t.NonNull(); {
	case t.IsScalar():
		return 1
	case t.Kind == schema.Map:
		n = leavesOf(t.Key)
	case t.Kind == schema.Struct:
		for _, f := range t.Fields {
			n += leavesOf(f.Type)
		}
		return n
	}
	return n + leavesOf(t.Elem)
}
