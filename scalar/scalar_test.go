package scalar_test

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/scalar"
)

func anyDecimal() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		digits := rapid.OneOf(rapid.StringMatching(`[0-9]{1,38}`), rapid.StringMatching(`[0159]{36,38}`),
			rapid.StringMatching(`[0-9]{1,20}0{18}`)).Draw(t, "digits")
		point := rapid.IntRange(0, len(digits)).Draw(t, "point")
		return rapid.SampledFrom([]string{"", "-"}).Draw(t, "sign") + "0" + digits[:point] + "." + digits[point:]
	})
}

// agrees checks a result against one of unlimited size, which fits if it does at the given scale.
func agrees(t *rapid.T, got scalar.Decimal, want decimal.Decimal, scale int32) {
	fits := scale <= scalar.MaxDigits && want.Shift(scale).Abs().LessThan(decimal.New(1, scalar.MaxDigits))
	if (got.Err() == nil) != fits || fits && !decimal.RequireFromString(got.String()).Equal(want) {
		t.Fatalf("got %s, want %s, which fits: %v", got, want, fits)
	}
}

func TestArithmeticIsExactOrOverflows(t *testing.T) {
	for range 30 {
		rapid.Check(t, func(t *rapid.T) {
			first, second, scale := anyDecimal().Draw(t, "a"), anyDecimal().Draw(t, "b"), rapid.Int32Range(0, 38).Draw(t, "scale")
			a, b := scalar.MustParseDecimal(first), scalar.MustParseDecimal(second)
			x, y := decimal.RequireFromString(first), decimal.RequireFromString(second)
			exact := func(got scalar.Decimal, want decimal.Decimal) {
				_, fraction, _ := strings.Cut(want.String(), ".")
				agrees(t, got, want, int32(len(fraction)))
			}
			exact(a.Add(b), x.Add(y))
			exact(a.Sub(b), x.Sub(y))
			exact(a.Mul(b), x.Mul(y))
			agrees(t, a.Round(int(scale)), x.Round(scale), scale)
			if !y.IsZero() {
				agrees(t, a.Div(b, int(scale)), x.DivRound(y, scale), scale)
			}
			Equal(t, []any{a.Cmp(b), a.Sign(), a.Float64(), a.String()}, []any{
				x.Cmp(y), x.Sign(), x.InexactFloat64(), x.StringFixed(-x.Exponent()),
			})
		})
	}
}

func TestOverflowSticks(t *testing.T) {
	one := scalar.NewDecimal(1, 0)
	over := scalar.MustParseDecimal(strings.Repeat("9", 38)).Add(one)
	for _, d := range []scalar.Decimal{
		over, over.Sub(one), over.Sub(over), over.Mul(scalar.Decimal{}), one.Div(over, 2), over.Round(0), over.Neg().Abs(),
	} {
		_, err := stdjson.Marshal(d)
		Equal(t, errors.Is(err, scalar.ErrOverflow), true)
	}
	defer func() { Equal(t, fmt.Sprint(recover()), scalar.ErrOverflow.Error()) }()
	over.Sign()
}

func TestSpellingsOfDecimals(t *testing.T) {
	for text, want := range map[string]string{
		"+.50": "0.50", "1e3": "1000", "-1.5E-3": "-0.0015", "0e99": "0", "7.": "7",
		"1." + strings.Repeat("0", 50): "1." + strings.Repeat("0", 37),
	} {
		Equal(t, scalar.MustParseDecimal(text).String(), want)
	}
	for _, text := range []string{"", ".", "-", "1.2.3", "1e", "1,5", "--1", "1e38", "1e-39", "1e2000000000", strings.Repeat("1", 39)} {
		_, err := scalar.ParseDecimal(text)
		Fails(t, err, "scalar: ")
	}
}

func TestMoneyDoesNotAllocate(t *testing.T) {
	var total scalar.Decimal
	Equal(t, testing.AllocsPerRun(10, func() {
		price := scalar.MustParseDecimal("19.99")
		total = total.Add(price.Mul(scalar.NewDecimal(1, 0).Sub(scalar.NewDecimal(5, 2))).Div(scalar.NewDecimal(3, 0), 4).Round(2))
	}), 0)
	Equal(t, total.String(), "69.63")
}

func TestDatesAgreeWithTimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := scalar.Date(rapid.Int32Range(int32(scalar.NewDate(1, 1, 1)), int32(scalar.NewDate(9999, 12, 31))).Draw(t, "days"))
		var parsed, scanned scalar.Date
		OK(t, parsed.UnmarshalText(lo.Must(d.MarshalText())))
		OK(t, scanned.Scan(d.Time()))
		Equal(t, []scalar.Date{parsed, scanned, scalar.DateOf(d.Time().Add(23 * time.Hour))}, []scalar.Date{d, d, d})
		Fails(t, scanned.Scan(d.Time().Add(time.Hour)), "not a date")
	})
}
