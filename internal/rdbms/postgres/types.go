package postgres

import (
	"cmp"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"
)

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

func (t columnType) isInteger() bool {
	return !t.isArray && (t.oid == pgtype.Int2OID || t.oid == pgtype.Int4OID || t.oid == pgtype.Int8OID)
}

func (t columnType) isJSON() bool { return t.oid == pgtype.JSONOID || t.oid == pgtype.JSONBOID }

// sizes returns those of a numeric, and false if it states none. The scale has 11 bits with a sign.
func (t columnType) sizes() (precision, scale int, ok bool) {
	const header = 4
	return int(t.modifier-header) >> 16, (int(t.modifier-header)&0x7FF ^ 0x400) - 0x400, t.oid == pgtype.NumericOID && t.modifier >= header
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
		pgtype.Float4OID: "float", pgtype.Float8OID: "double", pgtype.NumericOID: "decimal", pgtype.ByteaOID: "binary", pgtype.UUIDOID: "uuid",
		pgtype.DateOID: "date", pgtype.TimeOID: "time", pgtype.TimestampOID: "timestamp_ntz", pgtype.TimestamptzOID: "timestamp",
		pgtype.JSONOID: "json", pgtype.JSONBOID: "json",
	}[t.oid], "string")
}
