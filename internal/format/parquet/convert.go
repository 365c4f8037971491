package parquet

import (
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/schema"
)

// store puts a file's value, which is not NULL, into a scalar.
type store func(v parquet.Value, r schema.Ref) error

// storeFor returns nil if the file's type does not convert to t without loss.
func storeFor(from parquet.Type, t *schema.Type, arena *schema.Arena) store {
	var logical any
	if annotation := from.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch logical := logical.(type) {
	case *format.DecimalType:
		return decimalStore(logical, t)
	case *format.TimestampType:
		perSecond := int64(time.Second / logical.Unit.Value.Duration())
		return timeStore(t, func(v parquet.Value) time.Time {
			return time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*(int64(time.Second)/perSecond))
		})
	case *format.DateType:
		return timeStore(t, func(v parquet.Value) time.Time { return time.Unix(int64(v.Int32())*secondsPerDay, 0) })
	case *format.IntType:
		return integerStore(from.Kind(), logical.IsSigned, t)
	case *format.UUIDType:
		if t.Kind == schema.String {
			return func(v parquet.Value, r schema.Ref) error {
				b := v.ByteArray()
				r.SetText(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
				return nil
			}
		}
	}
	return physicalStore(from.Kind(), t, arena)
}

const (
	secondsPerDay = 24 * 60 * 60
	// unixJulianDay is the day of 1970-01-01 in an INT96 timestamp.
	unixJulianDay = 2440588
)

func physicalStore(kind parquet.Kind, t *schema.Type, arena *schema.Arena) store {
	var set func(v parquet.Value, r schema.Ref)
	switch isBytes := kind == parquet.ByteArray || kind == parquet.FixedLenByteArray; {
	case kind == parquet.Int32 || kind == parquet.Int64:
		return integerStore(kind, true, t)
	case kind == parquet.Int96:
		return timeStore(t, func(v parquet.Value) time.Time {
			words := v.Int96()
			return time.Unix((int64(words[2])-unixJulianDay)*secondsPerDay, int64(words[1])<<32|int64(words[0]))
		})
	case kind == parquet.Boolean && t.Kind == schema.Bool:
		set = func(v parquet.Value, r schema.Ref) { *r.Bool() = v.Boolean() }
	case kind == parquet.Float && t.Kind == schema.Float:
		set = func(v parquet.Value, r schema.Ref) { t.SetFloat(r, float64(v.Float())) }
	case kind == parquet.Double && t.Kind == schema.Float && t.Size == 8:
		set = func(v parquet.Value, r schema.Ref) { t.SetFloat(r, v.Double()) }
	case isBytes && t.Kind == schema.String:
		set = func(v parquet.Value, r schema.Ref) { r.SetText(arena.String(v.ByteArray())) }
	case isBytes && t.Kind == schema.Bytes:
		set = func(v parquet.Value, r schema.Ref) { *r.Bytes() = arena.Bytes(v.ByteArray()) }
	default:
		return nil
	}
	return func(v parquet.Value, r schema.Ref) error {
		set(v, r)
		return nil
	}
}

func timeStore(t *schema.Type, instant func(parquet.Value) time.Time) store {
	if t.Kind != schema.Time {
		return nil
	}
	return func(v parquet.Value, r schema.Ref) error {
		*r.Time() = instant(v).UTC()
		return nil
	}
}

func integerStore(kind parquet.Kind, signed bool, t *schema.Type) store {
	if t.Kind != schema.Int && t.Kind != schema.Uint && t.Kind != schema.Float && t.Kind != schema.Decimal {
		return nil
	}
	return func(v parquet.Value, r schema.Ref) error {
		n := v.Int64()
		if kind == parquet.Int32 {
			if n = int64(v.Int32()); !signed {
				n = int64(v.Uint32())
			}
		}
		fits := signed || n >= 0
		switch t.Kind {
		case schema.Int:
			fits = t.SetInt(r, n) && fits
		case schema.Uint:
			fits = t.SetUint(r, uint64(n)) && (n >= 0 || !signed)
		case schema.Float:
			t.SetFloat(r, float64(n))
			fits = fits && t.Float(r) < math.MaxInt64 && int64(t.Float(r)) == n
		default:
			*r.Decimal() = decimal.NewFromInt(n)
		}
		if !fits && signed {
			return fmt.Errorf("found %d, which does not fit %s", n, t)
		} else if !fits {
			return fmt.Errorf("found %d, which does not fit %s", uint64(n), t)
		}
		return nil
	}
}

func decimalStore(from *format.DecimalType, t *schema.Type) store {
	if t.Kind != schema.Decimal && (t.Kind != schema.Float || t.Size != 8) {
		return nil
	}
	return func(v parquet.Value, r schema.Ref) error {
		var d decimal.Decimal
		switch v.Kind() {
		case parquet.Int32:
			d = decimal.New(int64(v.Int32()), -from.Scale)
		case parquet.Int64:
			d = decimal.New(v.Int64(), -from.Scale)
		default:
			bytes := v.ByteArray()
			digits := new(big.Int).SetBytes(bytes)
			if len(bytes) > 0 && bytes[0] >= 0x80 {
				digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
			}
			d = decimal.NewFromBigInt(digits, -from.Scale)
		}
		if from.Precision == DecimalPrecision && from.Scale == DefaultDecimalScale { // Nobody chose that scale.
			d = decimal.RequireFromString(d.String())
		}
		if t.Kind == schema.Float {
			t.SetFloat(r, d.InexactFloat64())
		} else {
			*r.Decimal() = d
		}
		return nil
	}
}

func isPlainInt64(t parquet.Type) bool {
	annotation := t.LogicalType()
	if annotation == nil || t.Kind() != parquet.Int64 {
		return t.Kind() == parquet.Int64
	}
	integer, ok := annotation.Value.(*format.IntType)
	return ok && integer.IsSigned
}
