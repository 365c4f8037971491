package codec_test

import (
	"math"
	"strings"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/scalar"
)

func TestAPackerEncodesAsItsTwinsDo(t *testing.T) {
	type key struct {
		Name string
		ID   int64
		Day  scalar.Date
	}
	type value struct {
		Price       scalar.Decimal
		First, Last string
		Share       float64
		Count       int64
	}
	keys, shape, packed := lo.Must(codec.NewKey(shapeOf[key](), nil)), shapeOf[value](), 0
	if codec.NewPacker(keys, shape, false) == nil {
		t.Skip("it needs AVX-512")
	}
	texts := rapid.Custom(func(t *rapid.T) string {
		size := rapid.SampledFrom([]int{0, 0, 5, 20, 62, 63, 64, 125, 126, 127, 191, 192, 230, 254}).Draw(t, "size")
		return strings.Repeat("abc", 100)[:size] + rapid.SampledFrom([]string{"", "", "z", "\xff", "\x03", "\x02"}).Draw(t, "end")
	})
	prices := rapid.Custom(func(t *rapid.T) scalar.Decimal {
		factor := scalar.NewDecimal(rapid.SampledFrom([]int64{1, 1, 1, -2, math.MaxInt64}).Draw(t, "factor"), 0)
		return scalar.NewDecimal(rapid.Int64().Draw(t, "digits"), rapid.IntRange(0, scalar.MaxDigits).Draw(t, "scale")).Mul(factor)
	})
	rapid.Check(t, func(t *rapid.T) {
		const count = 12
		ks := lo.Times(count, func(int) key {
			return key{texts.Draw(t, "name"), rapid.Int64().Draw(t, "id"), scalar.Date(rapid.Int32().Draw(t, "day"))}
		})
		vs := lo.Times(count, func(int) value {
			share, n := rapid.Float64().Draw(t, "share"), rapid.Int64().Draw(t, "count")
			return value{prices.Draw(t, "price"), texts.Draw(t, "first"), texts.Draw(t, "last"), share, n}
		})
		b, tag := &batch.Batch{Keys: batch.VectorOf(ks), Values: batch.VectorOf(vs)}, rapid.SampledFrom([]string{"", "\x07"}).Draw(t, "tag")
		packer, limit := codec.NewPacker(keys, shape, tag != ""), rapid.IntRange(1, 1000).Draw(t, "limit")
		for first := range count {
			rows, room := batch.Range(first, count), make([]byte, limit+packer.Reach+64)
			n, size := packer.Pack(room, limit, b, rows, 7)
			want := []byte{}
			for _, row := range rows[:n] {
				k, v := codec.AppendKey(keys, nil, &ks[row]), codec.AppendValue(shape, []byte(tag), schema.RefOf(&vs[row]))
				Equal(t, len(want) < limit && max(len(k), len(v)) < 255, true)
				want = append(append(append(want, byte(len(k)), byte(len(v))), k...), v...)
			}
			Equal(t, [][]byte{room[:size], room[limit+packer.Reach:]}, [][]byte{want, make([]byte, 64)})
			packed += n
		}
	})
	Equal(t, packed > 0, true)
}
