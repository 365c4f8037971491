package codec_test

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// The decoders read only what the encoders wrote, under a checksum, so it is the values that are fuzzed.
func FuzzKeysAndValues(f *testing.F) {
	type row struct {
		S string
		N int64
		F float64
		D decimal.Decimal
		B []byte
		T time.Time
	}
	f.Add("a\x00", "a", int64(-257), 1.5, int8(-2), uint8(20))
	f.Add("0123456789abcdef", "0123456789abcdeg", int64(1)<<62, math.Copysign(0, -1), int8(9), uint8(1))
	shape := shapeOf[row]()
	f.Fuzz(func(t *testing.T, s, other string, n int64, x float64, scale int8, room uint8) {
		descending := room%2 == 1
		key := lo.Must(codec.NewKey(shape, []codec.SortColumn{{Leaf: 0, Descending: descending}, {Leaf: 3, Descending: descending}}))
		a := row{s, n, x, decimal.New(n, int32(scale)), []byte(other), time.Unix(n>>30, n&0xFFFFFF).UTC()}
		b := row{S: other, D: decimal.New(n>>3, int32(scale)+1)}
		var fromKey, fromValue row
		encoded := key.Append(make([]byte, 0, room), schema.RefOf(&a))
		key.Decode(encoded, schema.RefOf(&fromKey), new(schema.Arena))
		rest := codec.DecodeValue(shape, codec.AppendValue(shape, make([]byte, 0, room), schema.RefOf(&a)), schema.RefOf(&fromValue),
			new(schema.Arena))
		Equal(t, []any{fromKey, fromValue, len(rest)}, []any{a, a, 0})
		if order := cmp.Or(strings.Compare(s, other), a.D.Cmp(b.D)); order != 0 {
			Equal(t, bytes.Compare(encoded, key.Append(nil, schema.RefOf(&b))), lo.Ternary(descending, -order, order))
		}
	})
}
