package postgres

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"
)

// moneyOID has no constant in package pgtype. The modifier of such a column is its scale.
const moneyOID = 790

// columnType is a column's type or, if isArray, that of its elements.
type columnType struct {
	oid      uint32
	modifier int32
	isArray  bool
}

func (t columnType) pack() [3]int64 {
	return [3]int64{int64(t.oid), int64(t.modifier), lo.Ternary[int64](t.isArray, 1, 0)}
}

func unpack(detail [3]int64) columnType {
	return columnType{uint32(detail[0]), int32(detail[1]), detail[2] != 0}
}

func (t columnType) element() columnType { return columnType{oid: t.oid, modifier: t.modifier} }

func (t columnType) isInteger() bool { return !t.isArray && t.bits() > 0 }

// bits returns those of an integer, or 0.
func (t columnType) bits() int {
	return map[uint32]int{pgtype.Int2OID: 16, pgtype.Int4OID: 32, pgtype.Int8OID: 64}[t.oid]
}

// secondDigits returns how many digits of a second a time, a timestamp or an interval keeps.
func (t columnType) secondDigits() int {
	const most = 6
	return min(most, int(uint16(t.modifier))) // All bits are set if it states none.
}

// unit returns the least step of a timestamp or an interval. An interval's modifier has a bit for each of its fields.
func (t columnType) unit() time.Duration {
	const hour, minute, second = 1 << 26, 1 << 27, 1 << 28
	switch {
	case t.oid != pgtype.IntervalOID || t.modifier&second != 0:
		return time.Duration(math.Pow10(9 - t.secondDigits()))
	case t.modifier&minute != 0:
		return time.Minute
	case t.modifier&hour != 0:
		return time.Hour
	}
	return math.MaxInt64 // One of days or months drops the hours, however many they are.
}

func (t columnType) isJSON() bool { return t.oid == pgtype.JSONOID || t.oid == pgtype.JSONBOID }

// length returns that of a varchar, a char or a name, or 0.
func (t columnType) length() int {
	if t.oid == pgtype.NameOID {
		return 63
	} else if t.oid != pgtype.VarcharOID && t.oid != pgtype.BPCharOID {
		return 0
	}
	return max(0, int(t.modifier)-modifierHeader)
}

// modifierHeader is what the server adds to a type's sizes.
const modifierHeader = 4

// sizes returns those of a numeric, and false if it states none. The scale has 11 bits with a sign.
func (t columnType) sizes() (precision, scale int, ok bool) {
	both := int(t.modifier - modifierHeader)
	return both >> 16, (both&0x7FF ^ 0x400) - 0x400, t.oid == pgtype.NumericOID && both >= 0
}

// recordType is a string for what records have no type for.
func (t columnType) recordType() string {
	if t.isArray {
		return "array<" + t.element().recordType() + ">"
	} else if precision, scale, ok := t.sizes(); ok && max(precision-scale, 0)+max(scale, 0) <= 1000 {
		return fmt.Sprintf("decimal(%d,%d)", max(precision-scale, 0)+max(scale, 0), max(scale, 0))
	}
	return cmp.Or(map[uint32]string{
		pgtype.BoolOID: "boolean", pgtype.Int2OID: "smallint", pgtype.Int4OID: "int", pgtype.Int8OID: "bigint", pgtype.OIDOID: "bigint",
		pgtype.Float4OID: "float", pgtype.Float8OID: "double", pgtype.NumericOID: "decimal", pgtype.ByteaOID: "binary",
		pgtype.UUIDOID: "uuid",
		pgtype.DateOID: "date", pgtype.TimeOID: "time", pgtype.TimestampOID: "timestamp_ntz", pgtype.TimestamptzOID: "timestamp",
		pgtype.JSONOID: "json", pgtype.JSONBOID: "json",
	}[t.oid], "string")
}
