package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/format"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// conversion makes values of one type of a column's words.
type conversion struct {
	// convert stores them stride bytes apart. It stops at one that does not fit, and returns its place.
	convert func(words []int64, data []byte, dst schema.Ref, stride uintptr) (int, error)
	// isPure is set if values can be shared, and are in the order of the words that they come from.
	isPure bool
}

// store is a conversion of one value.
type store func(word int64, data []byte, r schema.Ref) error

// converter picks conversions for one task.
type converter struct {
	style *text.Style
	arena *schema.Arena
}

// conversion has a nil convert if the file's type does not convert to t.
func (v converter) conversion(c *Column, t *schema.Type) (out conversion) {
	plain := c.Meaning == noMeaning && !c.Unsigned && t.Bits == 0
	isSame := plain && t.Logical != schema.Date &&
		(c.isInteger() && t.Kind == schema.Int || (c.Physical == format.Float || c.Physical == format.Double) && t.Kind == schema.Float)
	isSame = (isSame || c.Meaning == dateMeaning && t.Kind == schema.Int && t.Logical == schema.Date) && c.width() == int(t.Size)
	switch {
	case isSame && t.Size == 8:
		return conversion{copyWords[int64], true}
	case isSame:
		return conversion{copyWords[int32], true}
	case c.Meaning == decimalMeaning && c.isInteger() && t.Kind == schema.Decimal && c.Scale <= scalar.MaxDigits &&
		(t.Precision == 0 || t.Scale == c.Scale && t.Precision >= c.Precision):
		return conversion{func(words []int64, _ []byte, dst schema.Ref, stride uintptr) (int, error) {
			copyDecimals(words, int8(c.Scale), dst, stride)
			return len(words), nil
		}, true}
	case c.Physical == format.ByteArray && c.Meaning <= jsonMeaning && t.Kind == schema.String && t.Logical != schema.Text:
		return conversion{v.copyStrings, true}
	}
	one := v.store(c, t)
	out.isPure = t.Kind != schema.Bytes && (t.Kind != schema.Array || t.Size == 16) && (v.style.Zone == nil || t.Kind != schema.Time)
	if one == nil && (c.Meaning == stringMeaning || c.Meaning == jsonMeaning ||
		c.Meaning == noMeaning && c.Physical == format.ByteArray) && isParsedFromText(t) {
		values := json.NewDecoder(v.style, v.arena)
		one, out.isPure = func(word int64, data []byte, r schema.Ref) error { return values.ParseField(bytesOf(word, data), t, r) }, false
	}
	if one != nil {
		out.convert = func(words []int64, data []byte, dst schema.Ref, stride uintptr) (int, error) {
			for i, word := range words {
				if err := one(word, data, dst.Add(uintptr(i)*stride)); err != nil {
					return i, err
				}
			}
			return len(words), nil
		}
	}
	return out
}

// isParsedFromText reports whether t is read from a string as it is from text.
func isParsedFromText(t *schema.Type) bool {
	return t.Kind >= schema.Marshaled || t.Logical == schema.Text || t.Layout != ""
}

func misfit(value any, t *schema.Type) error {
	return fmt.Errorf("found %v, which does not fit %s", value, t)
}

func (v converter) store(c *Column, t *schema.Type) store {
	isNumber := t.IsNumber() && t.Logical != schema.Date
	switch {
	case c.Meaning == nullMeaning:
		return func(int64, []byte, schema.Ref) error { return errors.New("found a value in a column of only NULL") }
	case c.Meaning == dateMeaning || c.Meaning == timestampMeaning || c.Physical == format.Int96 ||
		c.Meaning == noMeaning && c.isInteger() && !isNumber:
		return v.calendarStore(c, t)
	case (c.Meaning == timeMeaning || c.Meaning == intervalMeaning) && t.Go == reflect.TypeFor[time.Duration]():
		return durationStore(c, t)
	case c.Meaning == decimalMeaning && isNumber:
		return decimalStore(c, t)
	case c.Meaning == decimalMeaning:
	case c.isInteger() && isNumber:
		return integerStore(c, t)
	case (c.Physical == format.Float || c.Physical == format.Double || c.Meaning == float16Meaning) && isNumber:
		return floatStore(c, t)
	case c.Physical == format.Boolean && t.Kind == schema.Bool:
		return func(word int64, _ []byte, r schema.Ref) error {
			*r.Bool() = word != 0
			return nil
		}
	case c.isBytes():
		return v.bytesStore(c, t)
	}
	return nil
}

func (v converter) bytesStore(c *Column, t *schema.Type) store {
	var set func(value []byte, r schema.Ref)
	switch {
	case t.Logical == schema.Text && c.Meaning == stringMeaning:
		return nil
	case t.Kind == schema.String && c.Meaning == uuidMeaning:
		set = func(value []byte, r schema.Ref) { r.SetText(uuid.UUID(value).String()) }
	case t.Kind == schema.String:
		return func(word int64, data []byte, r schema.Ref) error {
			r.SetText(v.arena.String(bytesOf(word, data)))
			return nil
		}
	case t.Kind == schema.Bytes:
		set = func(value []byte, r schema.Ref) { *r.Bytes() = v.arena.Bytes(value) }
	case t.Kind == schema.Array && t.Elem.Go.Kind() == reflect.Uint8 && c.Length == int(t.Size) && c.Length > 0:
		set = func(value []byte, r schema.Ref) { copy(t.Memory(r), value) }
	default:
		return nil
	}
	return func(word int64, data []byte, r schema.Ref) error {
		set(bytesOf(word, data), r)
		return nil
	}
}

const (
	day = 24 * time.Hour
	// unixJulianDay is the day of 1970-01-01 in an INT96 timestamp.
	unixJulianDay = 2440588
)

func (v converter) calendarStore(c *Column, t *schema.Type) store {
	unit, isLocal := cmp.Or(c.Unit, text.EpochUnit(t.Layout)), c.Local || c.Meaning == dateMeaning
	if t.Kind != schema.Time && t.Logical != schema.Date || c.Meaning == noMeaning && c.isInteger() && unit == 0 {
		return nil
	}
	return func(word int64, data []byte, r schema.Ref) error {
		var at time.Time
		switch {
		case c.Meaning == dateMeaning:
			at = scalar.Date(word).Time()
		case c.Physical == format.Int96:
			value := bytesOf(word, data)
			at = scalar.Date(binary.LittleEndian.Uint32(value[8:]) - unixJulianDay).Time().
				Add(time.Duration(binary.LittleEndian.Uint64(value)))
		default:
			at = text.FromEpoch(word, unit)
		}
		if t.Kind != schema.Time {
			*schema.At[scalar.Date](r) = scalar.DateOf(at)
			if !scalar.DateOf(at).Time().Equal(at) {
				return misfit(at.Format(time.RFC3339Nano), t)
			}
		} else {
			*r.Time() = at
			if isLocal && v.style.Zone != nil {
				*r.Time() = v.style.InZone(at)
			}
		}
		return nil
	}
}

func durationStore(c *Column, t *schema.Type) store {
	return func(word int64, data []byte, r schema.Ref) error {
		if c.Meaning == timeMeaning {
			*schema.At[time.Duration](r) = time.Duration(word) * c.Unit
			if word < 0 || word > int64(day/c.Unit) {
				return misfit(fmt.Sprint(word, " times ", c.Unit), t)
			}
			return nil
		}
		value := bytesOf(word, data)
		months := binary.LittleEndian.Uint32(value)
		days := binary.LittleEndian.Uint32(value[4:])
		millis := binary.LittleEndian.Uint32(value[8:])
		*schema.At[time.Duration](r) = time.Duration(days)*day + time.Duration(millis)*time.Millisecond
		if months != 0 || days > 100_000 {
			return misfit(fmt.Sprintf("%d months and %d days", months, days), t)
		}
		return nil
	}
}

// storeInteger stores n in any number, and reports whether it fits.
func storeInteger(n int64, t *schema.Type, r schema.Ref) bool {
	switch t.Kind {
	case schema.Int:
		return t.SetInt(r, n) && text.FitsBits(n, t)
	case schema.Uint:
		return t.SetUint(r, uint64(n)) && n >= 0
	case schema.Float:
		t.SetFloat(r, float64(n))
		return t.Float(r) < math.MaxInt64 && int64(t.Float(r)) == n
	}
	return text.StoreDecimal(scalar.NewDecimal(n, 0), t, r)
}

func integerStore(c *Column, t *schema.Type) store {
	return func(word int64, _ []byte, r schema.Ref) error {
		if c.Unsigned && c.Physical == format.Int32 {
			word = int64(uint32(word))
		} else if c.Unsigned && word < 0 {
			return storeDecimal(scalar.NewDecimal128(0, uint64(word), 0), t, r, false)
		}
		if !storeInteger(word, t, r) {
			return misfit(word, t)
		}
		return nil
	}
}

func floatStore(c *Column, t *schema.Type) store {
	if c.Physical == format.Double && t.Kind == schema.Float && t.Size < 8 {
		return nil
	}
	return func(word int64, data []byte, r schema.Ref) error {
		f, size := math.Float64frombits(uint64(word)), 64
		if c.Physical == format.Float {
			f, size = float64(math.Float32frombits(uint32(word))), 32
		} else if c.Meaning == float16Meaning {
			f = fromHalf(binary.LittleEndian.Uint16(bytesOf(word, data)))
		}
		switch {
		case t.Kind == schema.Float:
			t.SetFloat(r, f)
			return nil
		case f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 && storeInteger(int64(f), t, r):
			return nil
		case t.Kind == schema.Decimal || t.Kind == schema.BigDecimal:
			if d, err := scalar.ParseDecimal(strconv.FormatFloat(f, 'e', -1, size)); err == nil && text.StoreDecimal(d, t, r) {
				return nil
			}
		}
		return misfit(f, t)
	}
}

// storeDecimal stores d in any number. With nearest, a float64 takes the one nearest to it.
func storeDecimal(d scalar.Decimal, t *schema.Type, r schema.Ref, nearest bool) error {
	switch {
	case t.Kind == schema.Decimal || t.Kind == schema.BigDecimal:
		if text.StoreDecimal(d, t, r) {
			return nil
		}
	case t.Kind == schema.Float && nearest:
		t.SetFloat(r, d.Float64())
		return nil
	case d.Round(0).Equal(d):
		if high, low := d.Round(0).Digits(); t.Kind == schema.Uint && high == 0 && t.SetUint(r, low) ||
			high == int64(low)>>63 && storeInteger(int64(low), t, r) {
			return nil
		}
	}
	return misfit(d, t)
}

func decimalStore(c *Column, t *schema.Type) store {
	if t.Kind == schema.Float && t.Size < 8 {
		return nil
	}
	isDefault := c.Precision == scalar.MaxDigits && c.Scale == DefaultDecimalScale // Nobody chose that scale.
	return func(word int64, data []byte, r schema.Ref) error {
		d := scalar.NewDecimal(word, c.Scale)
		if c.isBytes() {
			value := bytesOf(word, data)
			var wide [16]byte
			if len(value) > 0 && value[0] >= 0x80 {
				wide = [16]byte(bytes.Repeat([]byte{0xFF}, 16))
			}
			copy(wide[max(0, 16-len(value)):], value)
			d = scalar.NewDecimal128(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:]), c.Scale)
			if len(value) > 16 || d.Err() != nil {
				return storeWideDecimal(value, c.Scale, t, r)
			}
		} else if d.Err() != nil {
			return storeWideDecimal(binary.BigEndian.AppendUint64(nil, uint64(word)), c.Scale, t, r)
		}
		for _, step := range [...]int{16, 8, 4, 2, 1} {
			if !isDefault {
				break
			} else if shorter := d.Round(max(0, d.Scale()-step)); shorter.Equal(d) {
				d = shorter
			}
		}
		return storeDecimal(d, t, r, true)
	}
}

func storeWideDecimal(value []byte, scale int, t *schema.Type, r schema.Ref) error {
	if len(value) > text.MaxDecimalDigits/2 {
		return fmt.Errorf("found a decimal past the limit of %d digits", text.MaxDecimalDigits)
	}
	digits := new(big.Int).SetBytes(value)
	if len(value) > 0 && value[0] >= 0x80 {
		digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	d := decimal.NewFromBigInt(digits, -int32(scale))
	switch {
	case t.Kind == schema.BigDecimal:
		*r.BigDecimal() = d
	case t.Kind == schema.Float:
		t.SetFloat(r, d.InexactFloat64())
	case schema.Small(d).Err() != nil:
		return misfit(d, t)
	default:
		return storeDecimal(schema.Small(d), t, r, true)
	}
	return nil
}
