package codec_test

import (
	"bytes"
	"cmp"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestMain(m *testing.M) { Main(m, "500") }

func shapeOf[T any]() *schema.Shape {
	return lo.Must(schema.NewShape(reflect.TypeFor[T](), nil, "key"))
}

// ordered checks, in both directions and behind a pointer, that bytes sort as values do and decode to equal ones.
func ordered[T any](t *testing.T, values *rapid.Generator[T], compare func(a, b T) int) {
	type key struct {
		Value *T
		Next  int8
	}
	compareKeys := func(a, b key) int {
		if a.Value == nil || b.Value == nil {
			return cmp.Compare(lo.Ternary(a.Value == nil, 0, 1), lo.Ternary(b.Value == nil, 0, 1))
		}
		return compare(*a.Value, *b.Value)
	}
	t.Run(reflect.TypeFor[T]().String(), rapid.MakeCheck(func(t *rapid.T) {
		descending := rapid.Bool().Draw(t, "descending")
		k := lo.Must(codec.NewKey(shapeOf[key](), []codec.SortColumn{{Descending: descending}}))
		a, b := key{rapid.Ptr(values, true).Draw(t, "a"), 1}, key{rapid.Ptr(values, true).Draw(t, "b"), -1}
		encoded := k.Append(make([]byte, 0, rapid.IntRange(0, 40).Draw(t, "room")), schema.RefOf(&a))
		want := cmp.Or(lo.Ternary(descending, -1, 1)*compareKeys(a, b), 1)
		Equal(t, bytes.Compare(encoded, k.Append(nil, schema.RefOf(&b))), want)
		var back key
		k.Decode(encoded, schema.RefOf(&back), new(schema.Arena))
		Equal(t, []int{compareKeys(a, back), int(back.Next), len(k.Prefix(encoded, 1))}, []int{0, 1, len(encoded) - 2})
	}))
}

var (
	texts = rapid.SliceOf(rapid.SampledFrom([]byte{0, 1, 2, 3, 'a', 'a', 'a', 'b', 0xFF}))
	times = rapid.Custom(func(t *rapid.T) time.Time {
		instant := time.Unix(rapid.Int64Range(-62135596800, 253402300799).Draw(t, "s"), rapid.Int64Range(0, 999_999_999).Draw(t, "ns"))
		return instant.In(time.FixedZone("", rapid.IntRange(-50000, 50000).Draw(t, "zone")))
	})
	decimals = rapid.Custom(func(t *rapid.T) decimal.Decimal {
		return decimal.New(rapid.Int64().Draw(t, "digits"), rapid.Int32Range(-40, 40).Draw(t, "exponent"))
	})
)

func TestKeyBytesSortAsTheirValues(t *testing.T) {
	ordered(t, rapid.Int64(), cmp.Compare)
	ordered(t, rapid.Int16(), cmp.Compare)
	ordered(t, rapid.Uint64(), cmp.Compare)
	ordered(t, rapid.Uint8(), cmp.Compare)
	ordered(t, rapid.Float64(), cmp.Compare)
	ordered(t, rapid.Float32(), cmp.Compare)
	ordered(t, texts, bytes.Compare)
	ordered(t, rapid.Map(texts, func(b []byte) string { return string(b) }), cmp.Compare)
	ordered(t, times, time.Time.Compare)
	ordered(t, decimals, decimal.Decimal.Cmp)
	ordered(t, rapid.Make[[2]int8](), func(a, b [2]int8) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
}

type nested struct {
	Flag  bool
	Small int8
	Wide  uint64
	Ratio float32
	Text  string
	Raw   []byte
	Inner *struct {
		List  []*string
		Fixed [2]int32
	}
	ByName map[string][]float64
}

func TestValuesComeBackExactlyAndUnshared(t *testing.T) {
	type value struct {
		Nested nested
		When   time.Time
		Price  decimal.Decimal
		Bits   float64
	}
	rapid.Check(t, func(t *rapid.T) {
		v := value{
			rapid.Make[nested]().Draw(t, "v"), times.Draw(t, "time"), decimals.Draw(t, "price"),
			math.Float64frombits(rapid.Uint64().Draw(t, "bits")),
		}
		shape, back, detached := shapeOf[value](), value{}, v
		encoded := codec.AppendValue(shape, nil, schema.RefOf(&v))
		Equal(t, len(codec.DecodeValue(shape, encoded, schema.RefOf(&back), new(schema.Arena))), 0)
		if !reflect.DeepEqual(back.Nested, v.Nested) || math.Float64bits(back.Bits) != math.Float64bits(v.Bits) {
			t.Fatalf("got %v", back)
		}
		Equal(t, back.When.Format(time.RFC3339Nano), v.When.Format(time.RFC3339Nano))
		Equal(t, back.Price.Equal(v.Price) && back.Price.Exponent() == v.Price.Exponent(), true)

		schema.NewDetach(shape.Go)(schema.RefOf(&detached), new(schema.Arena))
		clear(v.Nested.Raw)
		clear(v.Nested.ByName)
		if v.Nested.Inner != nil {
			clear(v.Nested.Inner.List)
		}
		Equal(t, codec.AppendValue(shape, nil, schema.RefOf(&detached)), encoded)
	})
}

func BenchmarkCodec(b *testing.B) {
	type row struct {
		User string
		Time int64
	}
	shape, arena, r, buffer := shapeOf[row](), new(schema.Arena), row{"user-00012345", 1_700_000_000_000}, make([]byte, 0, 64)
	key := lo.Must(codec.NewKey(shape, nil))
	b.Run("key", func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); {
			key.Decode(key.Append(buffer, schema.RefOf(&r)), schema.RefOf(&r), arena)
		}
	})
	b.Run("value", func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); {
			codec.DecodeValue(shape, codec.AppendValue(shape, buffer, schema.RefOf(&r)), schema.RefOf(&r), arena)
		}
	})
}

func TestAReusedBufferGainsTheRoomOfTheQuickPath(t *testing.T) {
	shape := lo.Must(schema.NewShape(reflect.TypeFor[string](), nil, ""))
	for _, encoded := range [][]byte{
		codec.AppendValue(shape, nil, schema.RefOf(new("a"))), lo.Must(codec.NewKey(shape, nil)).Append(nil, schema.RefOf(new("a"))),
	} {
		Equal(t, cap(encoded)-len(encoded) >= 2+memory.Slack, true)
	}
}
