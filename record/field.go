package record

import (
	"bytes"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// Field is one column of one [Record].
//
// A typed getter returns the zero value for NULL. A typed getter or setter
// panics on a column of another type, which inside a job fails that job with
// the stage's name.
type Field struct {
	cell   *schema.Cell
	schema *schema.Columns
	index  int
}

// Name returns the column's name.
func (f Field) Name() string { return f.schema.Names[f.index] }

// Type returns the column's type.
func (f Field) Type() Type { return Type(f.schema.Types[f.index]) }

// typeMismatch is built without a call, which keeps the accessors inlinable.
type typeMismatch struct {
	field Field
	used  Type
}

func (m typeMismatch) Error() string {
	return fmt.Sprintf("record: column %q is %s, not %s", m.field.Name(), m.field.Type(), m.used)
}

func (f Field) as(t Type) *schema.Cell {
	if Type(f.schema.Types[f.index]) != t {
		panic(typeMismatch{f, t})
	}
	return f.cell
}

// IsNull reports whether the value is NULL.
func (f Field) IsNull() bool { return f.cell.IsNull() }

// SetNull makes the value NULL.
func (f Field) SetNull() { *f.cell = schema.Cell{} }

// Bigint returns the value of a BIGINT column.
func (f Field) Bigint() int64 { return schema.Scalar[int64](f.as(Bigint)) }

// SetBigint sets a BIGINT column.
func (f Field) SetBigint(v int64) { schema.SetScalar(f.as(Bigint), v) }

// Double returns the value of a DOUBLE column.
func (f Field) Double() float64 { return schema.Scalar[float64](f.as(Double)) }

// SetDouble sets a DOUBLE column.
func (f Field) SetDouble(v float64) { schema.SetScalar(f.as(Double), v) }

// Boolean returns the value of a BOOLEAN column.
func (f Field) Boolean() bool { return schema.Scalar[bool](f.as(Boolean)) }

// SetBoolean sets a BOOLEAN column.
func (f Field) SetBoolean(v bool) { schema.SetScalar(f.as(Boolean), v) }

func (f Field) asTime() *schema.Cell {
	if f.Type() == Timestamp {
		return f.cell
	}
	return f.as(Datetime)
}

// Datetime returns the value of a DATETIME or TIMESTAMP column.
func (f Field) Datetime() time.Time { return schema.Boxed[time.Time](f.asTime()) }

// SetDatetime sets a DATETIME or TIMESTAMP column.
func (f Field) SetDatetime(v time.Time) { schema.SetBoxed(f.asTime(), v) }

// Date returns the value of a DATE column.
func (f Field) Date() scalar.Date { return schema.Scalar[scalar.Date](f.as(Date)) }

// SetDate sets a DATE column.
func (f Field) SetDate(v scalar.Date) { schema.SetScalar(f.as(Date), v) }

// Binary returns a copy of the value of a BINARY column.
func (f Field) Binary() []byte { return bytes.Clone(schema.Boxed[[]byte](f.as(Binary))) }

// SetBinary sets a BINARY column to a copy of v.
func (f Field) SetBinary(v []byte) { schema.SetBoxed(f.as(Binary), append([]byte{}, v...)) }

// Decimal returns the value of a DECIMAL column.
func (f Field) Decimal() decimal.Decimal { return schema.Boxed[decimal.Decimal](f.as(Decimal)) }

// SetDecimal sets a DECIMAL column.
func (f Field) SetDecimal(v decimal.Decimal) { schema.SetBoxed(f.as(Decimal), v) }

// Text returns the value of a STRING column.
func (f Field) Text() string { return f.as(String).Text() }

// SetText sets a STRING column.
func (f Field) SetText(v string) { f.as(String).SetText(v) }

// Value returns the value as its column's Go type, or nil for NULL. It shares nothing changeable with the record.
func (f Field) Value() any { return f.cell.Value(f.schema.Cells[f.index]) }

// Set stores nil as NULL, or a value of the column's Go type. A BIGINT column
// also takes an int, a DECIMAL one a scalar.Decimal, and a nested one any slice or map of such values.
func (f Field) Set(value any) error {
	switch v := value.(type) {
	case nil:
		f.SetNull()
		return nil
	case int:
		return setAs(f, Bigint, f.SetBigint, int64(v))
	case int64:
		return setAs(f, Bigint, f.SetBigint, v)
	case string:
		return setAs(f, String, f.SetText, v)
	case float64:
		return setAs(f, Double, f.SetDouble, v)
	case bool:
		return setAs(f, Boolean, f.SetBoolean, v)
	case time.Time:
		if f.Type() != Timestamp {
			return setAs(f, Datetime, f.SetDatetime, v)
		}
	case decimal.Decimal:
		return setAs(f, Decimal, f.SetDecimal, v)
	}
	if err := f.cell.SetValue(f.schema.Cells[f.index], value); err != nil {
		return fmt.Errorf("record: column %q: %w", f.Name(), err)
	}
	return nil
}

func setAs[T any](f Field, t Type, set func(T), value T) error {
	if f.Type() != t {
		return typeMismatch{f, t}
	}
	set(value)
	return nil
}

// String returns the value of any column as text, and "NULL" for NULL.
func (f Field) String() string {
	switch {
	case f.IsNull():
		return "NULL"
	case f.Type() == String:
		return f.Text()
	case f.Type() == Datetime || f.Type() == Timestamp:
		return f.Datetime().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(f.Value())
}

func (f Field) equal(other Field) bool {
	t := f.schema.Cells[f.index]
	return f.Type() == other.Type() && t.Go == other.schema.Cells[other.index].Go && f.cell.Equal(t, other.cell)
}
