package lake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	spec "github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// declare writes a type as that of a record's column.
func declare(t spec.Type) (string, error) {
	switch t := t.(type) {
	case *spec.StructType:
		fields, err := declareFields(t.FieldList)
		return "struct<" + fields + ">", err
	case *spec.ListType:
		element, err := declare(t.Element)
		return "array<" + element + ">", err
	case *spec.MapType:
		key, keyErr := declare(t.KeyType)
		value, err := declare(t.ValueType)
		return "map<" + key + "," + value + ">", cmp.Or(keyErr, err)
	case spec.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale()), nil
	case spec.FixedType:
		return fmt.Sprintf("binary(%d)", t.Len()), nil
	}
	if name := t.Type(); slices.Contains([]string{"boolean", "int", "float", "double", "date", "time", "string", "uuid", "binary"}, name) {
		return name, nil
	} else if name = map[string]string{
		"long": "bigint", "timestamp": "timestamp_ntz", "timestamptz": "timestamp", "timestamp_ns": "timestamp_ntz(9)",
		"timestamptz_ns": "timestamp(9)",
	}[name]; name != "" {
		return name, nil
	}
	return "", fmt.Errorf("the type %s is not supported", t)
}

func declareFields(fields []spec.NestedField) (string, error) {
	declarations := make([]string, len(fields))
	for i, f := range fields {
		declared, err := declare(f.Type)
		declarations[i] = schema.Declare(f.Name, declared)
		if err != nil {
			return "", text.InColumn(f.Name, err)
		}
	}
	return strings.Join(declarations, ","), nil
}

func columnsOf(fields []spec.NestedField) (*schema.Columns, error) {
	declared, err := declareFields(fields)
	if err != nil {
		return nil, err
	}
	return schema.Parse(declared)
}

func namesOf(fields []spec.NestedField) []string {
	return lo.Map(fields, func(f spec.NestedField, _ int) string { return f.Name })
}

// tableColumns describes fields to the Parquet reader and writer. mapped is the table's names for files that have no IDs.
func tableColumns(fields []spec.NestedField, mapped []spec.MappedField) []dataset.TableColumn {
	return lo.Map(fields, func(f spec.NestedField, _ int) dataset.TableColumn {
		names, _ := lo.Find(mapped, func(m spec.MappedField) bool { return lo.FromPtr(m.FieldID) == f.ID })
		c := dataset.TableColumn{Name: f.Name, ID: f.ID, FileNames: names.Names, IsRequired: f.Required, IsImplied: f.InitialDefault != nil}
		c.Default, c.HasDefault = defaultOf(f)
		if nested, ok := f.Type.(spec.NestedType); ok {
			c.Parts = tableColumns(nested.Fields(), names.Fields)
		}
		return c
	})
}

// typer gives a Go type's columns Iceberg's types, and IDs that are distinct.
type typer struct{ lastID int }

func (y *typer) id() int {
	y.lastID++
	return y.lastID
}

func (y *typer) fields(fields []schema.Field) []spec.NestedField {
	return lo.Map(fields, func(f schema.Field, _ int) spec.NestedField {
		return spec.NestedField{ID: y.id(), Name: cmp.Or(f.JSONName, f.Name), Type: y.typeOf(f.Type), Required: !f.Type.AllowsNull()}
	})
}

func (y *typer) typeOf(t *schema.Type) spec.Type {
	types, bits := spec.PrimitiveTypes, cmp.Or(t.NonNull().Bits, 8*int(t.NonNull().Size))
	t = t.NonNull()
	switch {
	case !t.IsScalar() && t.Kind == schema.Struct:
		return &spec.StructType{FieldList: y.fields(t.Fields)}
	case !t.IsScalar() && t.Kind == schema.Map:
		return &spec.MapType{
			KeyID:         y.id(),
			KeyType:       y.typeOf(t.Key),
			ValueID:       y.id(),
			ValueType:     y.typeOf(t.Elem),
			ValueRequired: !t.Elem.AllowsNull(),
		}
	case !t.IsScalar():
		return &spec.ListType{ElementID: y.id(), Element: y.typeOf(t.Elem), ElementRequired: !t.Elem.AllowsNull()}
	case t.Logical == schema.UUID:
		return types.UUID
	case convert.IsStoredAsText(t) || t.Kind == schema.String || t.Logical == schema.JSON:
		return types.String
	case t.Logical == schema.Date:
		return types.Date
	case t.Logical == schema.TimeOfDay:
		return types.Time
	case t.Kind == schema.Time:
		return lo.Ternary(t.Local, types.Timestamp, types.TimestampTz)
	case t.Kind == schema.Bytes:
		return types.Binary
	case t.Kind == schema.Bool:
		return types.Bool
	case t.Kind == schema.Float:
		return lo.Ternary(bits <= 32, types.Float32, types.Float64)
	case t.Kind == schema.Int || t.Kind == schema.Uint:
		return lo.Ternary(bits < 32 || bits == 32 && t.Kind == schema.Int && !t.Unsigned, types.Int32, types.Int64)
	case t.Precision == 0:
		return spec.DecimalTypeOf(scalar.MaxDigits, parquet.DefaultDecimalScale)
	}
	return spec.DecimalTypeOf(min(t.Precision, scalar.MaxDigits), min(t.Scale, scalar.MaxDigits))
}

// literalOf returns a scalar that is not NULL, of the record's type that declare gives to as.
func literalOf(as spec.Type, t *schema.Type, r schema.Ref) (spec.Literal, error) {
	switch t, r, _ = t.Deref(r); as := as.(type) {
	case spec.BooleanType:
		return spec.BoolLiteral(*r.Bool()), nil
	case spec.Int32Type:
		return spec.Int32Literal(t.Int(r)), nil
	case spec.Int64Type:
		return spec.Int64Literal(t.Int(r)), nil
	case spec.Float32Type:
		return spec.Float32Literal(t.Float(r)), nil
	case spec.Float64Type:
		return spec.Float64Literal(t.Float(r)), nil
	case spec.DateType:
		return spec.DateLiteral(t.Int(r)), nil
	case spec.TimeType:
		return spec.TimeLiteral(t.Int(r) / 1000), exactly(t.Int(r)%1000 == 0)
	case spec.TimestampType, spec.TimestampTzType:
		n, exact := text.ToEpoch(*r.Time(), time.Microsecond)
		return spec.TimestampLiteral(n), exactly(exact)
	case spec.TimestampNsType, spec.TimestampTzNsType:
		n, exact := text.ToEpoch(*r.Time(), time.Nanosecond)
		return spec.TimestampNsLiteral(n), exactly(exact)
	case spec.StringType:
		return spec.StringLiteral(r.Text()), nil
	case spec.UUIDType:
		id, err := uuid.Parse(r.Text())
		return spec.UUIDLiteral(id), err
	case spec.BinaryType:
		return spec.BinaryLiteral(*r.Bytes()), nil
	case spec.FixedType:
		return spec.FixedLiteral(*r.Bytes()), nil
	case spec.DecimalType:
		d, err := text.FitAt(t, r, as.Precision(), as.Scale())
		return spec.DecimalLiteral{Val: decimal128.New(d.Digits()), Scale: as.Scale()}, err
	}
	return nil, fmt.Errorf("%s is no plain value", as)
}

func exactly(isExact bool) error {
	if !isExact {
		return errors.New("the time is finer than its column, or out of its range")
	}
	return nil
}

// boundOf turns a bound of Parquet's into a manifest's. Only decimals differ, which are in the fewest bytes, the greatest first.
func boundOf(t spec.Type, bound []byte) []byte {
	d, ok := t.(spec.DecimalType)
	bound = append([]byte{}, bound...)
	if !ok {
		return bound
	} else if d.Precision() <= 18 {
		slices.Reverse(bound)
	}
	for len(bound) > 1 && int8(bound[0]) == int8(bound[1])>>7 {
		bound = bound[1:]
	}
	return bound
}
