package parquet

import (
	"cmp"
	"encoding/binary"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/format"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// DefaultDecimalScale is MaxCompute's. A decimal that states no size has it, and the 38 digits that DuckDB and Spark read.
const DefaultDecimalScale = 18

type put = func(c *chunkWriter, r schema.Ref) error

// describe gives a leaf column the type that stores t, and returns what adds a value to it.
func (o *Options) describe(c *Column, t *schema.Type) put {
	switch {
	case t.Logical == schema.Void:
		c.Physical, c.Meaning = format.Int32, nullMeaning
		return func(*chunkWriter, schema.Ref) error { return errors.New("a column of the type void holds only NULL") }
	case t.Logical == schema.Date:
		c.Physical, c.Meaning = format.Int32, dateMeaning
		return func(c *chunkWriter, r schema.Ref) error {
			date, err := o.Style.DateAt(t, r)
			c.addWord(int64(date))
			return err
		}
	case t.Kind == schema.Time || t.Logical == schema.TimeOfDay:
		return o.describeTime(c, t)
	case t.Logical == schema.UUID:
		c.Physical, c.Length, c.Meaning = format.FixedLenByteArray, 16, uuidMeaning
		return func(c *chunkWriter, r schema.Ref) error {
			if t.Kind != schema.String {
				c.addBytes(t.Memory(r))
				return nil
			}
			id, err := uuid.Parse(r.Text())
			c.addBytes(id[:])
			if err != nil {
				return fmt.Errorf("%s is not a UUID", text.Quote(schema.ViewBytes(r.Text())))
			}
			return nil
		}
	case t.Logical == schema.Text || t.Kind == schema.Marshaled || t.IsString():
		return describeBytes(c, t)
	case t.Kind == schema.Bool:
		c.Physical = format.Boolean
		return func(c *chunkWriter, r schema.Ref) error {
			c.addWord(int64(t.Uint(r)))
			return nil
		}
	case t.Kind == schema.Float:
		return describeFloat(c, t)
	case t.Kind == schema.Int || t.Kind == schema.Uint:
		return describeInteger(c, t)
	}
	return o.describeDecimal(c, t)
}

func describeInteger(c *Column, t *schema.Type) put {
	if c.Physical, c.Bits, c.Unsigned = format.Int32, cmp.Or(t.Bits, 8*int(t.Size)), t.Unsigned || t.Kind == schema.Uint; c.Bits == 64 {
		c.Physical = format.Int64
		return func(c *chunkWriter, r schema.Ref) error {
			c.addWord(*schema.At[int64](r))
			return nil
		}
	}
	return func(c *chunkWriter, r schema.Ref) error {
		if t.Kind == schema.Uint {
			c.addWord(int64(t.Uint(r)))
		} else {
			c.addWord(t.Int(r))
			if !text.FitsBits(t.Int(r), t) {
				return fmt.Errorf("%d does not fit %s", t.Int(r), t)
			}
		}
		return nil
	}
}

func describeFloat(c *Column, t *schema.Type) put {
	c.Physical = format.Double
	if t.Bits == 16 {
		c.Physical, c.Length, c.Meaning = format.FixedLenByteArray, 2, float16Meaning
	} else if t.Size == 4 || t.Bits == 32 {
		c.Physical = format.Float
	}
	return func(c *chunkWriter, r schema.Ref) error {
		f, exact := t.Float(r), true
		switch t.Bits {
		case 16:
			var half uint16
			half, exact = toHalf(f)
			c.addBytes([]byte{byte(half), byte(half >> 8)})
		case 32:
			c.addWord(int64(math.Float32bits(float32(f))))
			exact = float64(float32(f)) == f || math.IsNaN(f)
		default:
			c.addWord(int64(t.Uint(r)))
		}
		if !exact {
			return fmt.Errorf("%v does not fit %s", f, t)
		}
		return nil
	}
}

func describeBytes(c *Column, t *schema.Type) put {
	c.Physical, c.Length = format.ByteArray, t.Length
	switch {
	case t.Logical == schema.JSON:
		c.Meaning = jsonMeaning
	case t.Logical == schema.Text || t.Kind == schema.String:
		c.Meaning = stringMeaning
	case t.Length > 0:
		c.Physical = format.FixedLenByteArray
		if t.Logical == schema.Interval {
			c.Meaning = intervalMeaning
		}
	}
	isOwn := t.Logical == schema.Text || t.Kind == schema.Marshaled
	return func(c *chunkWriter, r schema.Ref) (err error) {
		var value []byte
		if !isOwn {
			value = schema.ViewBytes(r.Text())
		} else if value, err = t.AppendOwn(nil, r); err != nil {
			return err
		}
		repeated := c.addBytes(value)
		switch {
		case repeated:
		case c.Meaning == stringMeaning || c.Meaning == jsonMeaning:
			if !utf8.Valid(value) {
				return notUTF8(value)
			} else if c.Meaning == jsonMeaning && !stdjson.Valid(value) {
				return fmt.Errorf("%s is not valid JSON", text.Quote(value))
			}
		case t.Length > 0 && len(value) != t.Length:
			return fmt.Errorf("%d bytes do not fit %s", len(value), t)
		}
		return nil
	}
}

func notUTF8(value []byte) error {
	return fmt.Errorf("%s is not valid UTF-8, which a Parquet string cannot hold", text.Quote(value))
}

func (o *Options) describeTime(c *Column, t *schema.Type) put {
	unit := cmp.Or(t.Unit, o.TimeUnit, time.Microsecond)
	tooFine := func(value string) error {
		name := map[time.Duration]string{
			time.Millisecond: "milliseconds",
			time.Microsecond: "microseconds",
			time.Nanosecond:  "nanoseconds",
		}[unit]
		if unit == time.Nanosecond {
			return fmt.Errorf("%s does not fit a timestamp in %s, which has the years 1678 to 2261", value, name)
		}
		return fmt.Errorf("%s does not fit a timestamp in %s; files.TimeUnit(time.Nanosecond) stores it whole, "+
			"and files.RoundTimes or its own Truncate rounds it", value, name)
	}
	c.Physical, c.Meaning, c.Unit, c.Local = format.Int64, timestampMeaning, unit, t.Local
	if t.Kind == schema.Time {
		return func(c *chunkWriter, r schema.Ref) error {
			at := *r.Time()
			if t.Local {
				at = o.Style.Wall(at)
			}
			if o.RoundTimes {
				at = at.Round(unit)
			}
			n, exact := text.ToEpoch(at, unit)
			c.addWord(n)
			if !exact {
				return tooFine(r.Time().Format(time.RFC3339Nano))
			}
			return nil
		}
	}
	c.Meaning = timeMeaning
	if unit == time.Millisecond {
		c.Physical = format.Int32
	}
	return func(c *chunkWriter, r schema.Ref) error {
		d := *schema.At[time.Duration](r)
		c.addWord(int64(d.Round(unit) / unit))
		if d%unit != 0 && !o.RoundTimes {
			return tooFine(d.String())
		}
		return text.CheckTimeOfDay(d)
	}
}

func (o *Options) describeDecimal(c *Column, t *schema.Type) put {
	c.Meaning, c.Precision, c.Scale = decimalMeaning, t.Precision, t.Scale
	if t.Precision == 0 {
		c.Precision, c.Scale = scalar.MaxDigits, o.DecimalScale
	}
	switch {
	case c.Precision <= 9:
		c.Physical = format.Int32
	case c.Precision <= 18:
		c.Physical = format.Int64
	case c.Precision <= scalar.MaxDigits:
		c.Physical, c.Length = format.FixedLenByteArray, 16
	default:
		c.Physical, c.Length = format.FixedLenByteArray, int(math.Ceil((float64(c.Precision)*math.Log2(10)+1)/8))
		return putWideDecimal
	}
	limit := int64(math.Pow10(min(c.Precision, 18)))
	return func(c *chunkWriter, r schema.Ref) error {
		if t.Kind == schema.Decimal && c.Length == 0 && r.Decimal().Scale() == c.Scale {
			if high, low := r.Decimal().Digits(); high == int64(low)>>63 && -limit < int64(low) && int64(low) < limit {
				c.addWord(int64(low))
				return nil
			}
		}
		d, err := text.FitAt(t, r, c.Precision, c.Scale)
		high, low := d.Digits()
		if c.Length == 0 {
			c.addWord(int64(low))
		} else {
			c.addBytes(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(high)), low))
		}
		return err
	}
}

func putWideDecimal(c *chunkWriter, r schema.Ref) error {
	d := r.BigDecimal().Shift(int32(c.Scale))
	if max(d.Exponent(), -d.Exponent()) > text.MaxDecimalDigits || !d.IsInteger() || d.Abs().Cmp(decimal.New(1, int32(c.Precision))) >= 0 {
		return fmt.Errorf("a decimal does not fit DECIMAL(%d,%d)", c.Precision, c.Scale)
	}
	digits := d.BigInt()
	c.addBytes(digits.Mod(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*c.Length))).FillBytes(make([]byte, c.Length)))
	return nil
}
