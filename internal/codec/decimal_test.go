package codec_test

import (
	"math"
	"testing"
	"time"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/scalar"
)

func TestDecimalsAndTimesMakeTheSameKeysWithRoomAsWithout(t *testing.T) {
	type key struct {
		Amount scalar.Decimal
		At     time.Time
	}
	rapid.Check(t, func(t *rapid.T) {
		order := lo.Times(2, func(leaf int) codec.SortColumn {
			return codec.SortColumn{Leaf: leaf, Descending: rapid.Bool().Draw(t, "descending")}
		})
		encoding := lo.Must(codec.NewKey(shapeOf[key](), order))
		for cut := range 19 {
			digits := rapid.Int64().Draw(t, "digits") / int64(math.Pow10(cut))
			digits *= int64(math.Pow10(rapid.IntRange(0, cut).Draw(t, "zeros")))
			at := time.Unix(rapid.Int64Range(-1e10, 1e11).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds")).UTC()
			given, back := key{scalar.NewDecimal(digits, rapid.IntRange(0, 38).Draw(t, "scale")), at}, key{}
			quick := encoding.Append(make([]byte, 0, 200), schema.RefOf(&given))
			Equal(t, quick, encoding.Append(nil, schema.RefOf(&given)))
			encoding.Decode(quick, schema.RefOf(&back), new(schema.Arena))
			Equal(t, back.Amount.Cmp(given.Amount) == 0 && back.At.Equal(given.At), true)
		}
	})
}
