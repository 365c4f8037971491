package postgres

import (
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/scalar"
)

// sample is a value in a column. plain is the same as pgtype takes it.
type sample struct {
	column columnType
	t      *schema.Type
	value  schema.Ref
	plain  any
}

func sampleOf[T any](oid uint32, value T, plain any) sample {
	return sample{columnType{oid: oid, modifier: -1}, lo.Must(schema.Compile(reflect.TypeFor[T]())), schema.RefOf(&value), plain}
}

func samples() []sample {
	at := time.Date(2024, 1, 31, 9, 30, 0, 5000, time.UTC)
	return []sample{
		sampleOf(pgtype.BoolOID, true, true),
		sampleOf(pgtype.Int2OID, int64(-7), int16(-7)),
		sampleOf(pgtype.Int8OID, new(int64(1234567)), int64(1234567)),
		sampleOf(pgtype.Float4OID, float32(0.1), float32(0.1)),
		sampleOf(pgtype.Float8OID, -2.5, -2.5),
		sampleOf(pgtype.TextOID, "a customer's name", "a customer's name"),
		sampleOf(pgtype.ByteaOID, []byte{0, 255}, []byte{0, 255}),
		sampleOf(pgtype.DateOID, lo.Must(scalar.ParseDate("2024-01-31")), at),
		sampleOf(pgtype.TimestamptzOID, at, at),
		sampleOf(pgtype.NumericOID, scalar.NewDecimal(-1234550, 2), pgtype.Numeric{Int: big.NewInt(-1234550), Exp: -2, Valid: true}),
	}
}

func TestBinaryValuesAreThoseOfPgtype(t *testing.T) {
	for _, s := range samples() {
		got, err := binaryFormatterOf(s.column, s.t)(nil, s.value)
		OK(t, err)
		Equal(t, got, lo.Must(pgtype.NewMap().Encode(s.column.oid, pgtype.BinaryFormatCode, s.plain, nil)))
	}
}

// BenchmarkEncodingARow weighs our formatters, which also check each value, against pgtype's prepared plans.
func BenchmarkEncodingARow(b *testing.B) {
	row, buffer := samples(), make([]byte, 0, 1024)
	b.Run("ours", func(b *testing.B) {
		formatters := lo.Map(row, func(s sample, _ int) formatter { return binaryFormatterOf(s.column, s.t) })
		for b.ReportAllocs(); b.Loop(); {
			for i, format := range formatters {
				lo.Must(format(buffer, row[i].value))
			}
		}
	})
	b.Run("pgtype", func(b *testing.B) {
		types := pgtype.NewMap()
		plans := lo.Map(row, func(s sample, _ int) pgtype.EncodePlan {
			return types.PlanEncode(s.column.oid, pgtype.BinaryFormatCode, s.plain)
		})
		for b.ReportAllocs(); b.Loop(); {
			for i, plan := range plans {
				lo.Must(plan.Encode(row[i].plain, buffer))
			}
		}
	})
}
