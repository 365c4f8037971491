package text_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/scalar"
)

func TestMain(m *testing.M) { Main(m, "3000") }

func parse[T any](s text.Style, input string) (value T, err error) {
	err = s.Parse([]byte(input), lo.Must(schema.Compile(reflect.TypeFor[T]())), schema.RefOf(&value), new(schema.Arena))
	return value, err
}

func quickAgrees[T any](t *rapid.T, pattern string) {
	input, style := rapid.StringMatching(pattern).Draw(t, "text"), text.Style{}
	var got T
	if style.Quick(lo.Must(schema.Compile(reflect.TypeFor[T]())), new(schema.Arena))(append(make([]byte, 0, 64), input...),
		schema.RefOf(&got)) {
		want, err := parse[T](style, input)
		OK(t, err)
		Equal(t, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestTheQuickParsersAgreeWithTheGeneralOne(t *testing.T) {
	const number, date = `-?[0-9]{0,12}\.?[0-9]{0,9}|[-+./0-9:e]{0,9}`, `[0-2][0-9]{3}-[01][0-9]-[0-3][0-9]`
	rapid.Check(t, func(t *rapid.T) {
		quickAgrees[int32](t, number)
		quickAgrees[uint16](t, number)
		quickAgrees[float64](t, number)
		quickAgrees[scalar.Decimal](t, number)
		quickAgrees[scalar.Date](t, date)
		quickAgrees[time.Time](t, date+`([T ][0-2][0-9]:[0-6][0-9]:[0-6][0-9](\.[0-9]{0,10})?(Z|[-+][0-2][0-9](:[0-6][0-9])?)?)?`)
	})
}

func TestNumbersInALayout(t *testing.T) {
	for _, c := range [][3]string{
		{"1.234,5", "1.234,50", "1234.50"}, {"1,234.5", "-12,34,567.5", "-1234567.5"}, {"1 234,5", "1\u00a0234", "1234"},
		{"1234,5", "0,25", "0.25"},
		{"1.234,5", "1.5", ""}, {"1.234,5", "0.123", ""}, {"1,234.5", "1234,5", ""}, {"1234,5", "1.234", ""}, {"1.234,5", "1,2.3", ""},
	} {
		got, err := parse[scalar.Decimal](text.Style{NumberLayout: c[0]}, c[1])
		if c[2] == "" {
			Fails(t, err, c[1])
		} else {
			Equal(t, []any{got.String(), err}, []any{c[2], nil})
		}
	}
}

func TestZoneNamesAreNotGuessed(t *testing.T) {
	style := text.Style{TimeLayout: "2006-01-02 15:04 MST"}
	_, err := parse[time.Time](style, "2024-01-15 10:00 PST")
	Fails(t, err, "in place of PST")
	style.Zone = lo.Must(time.LoadLocation("America/Los_Angeles"))
	for name, hour := range map[string]int{"PST": 18, "UTC": 10, "GMT": 10, "GMT+3": 7} {
		Equal(t, lo.Must(parse[time.Time](style, "2024-01-15 10:00 "+name)).UTC().Hour(), hour)
	}
}

func TestDurationsAndEpochs(t *testing.T) {
	for input, want := range map[string]time.Duration{
		"90":         90,
		"1h30m":      90 * time.Minute,
		"12:34:56.5": 45296500 * time.Millisecond,
		"-01:30":     -90 * time.Minute,
	} {
		Equal(t, lo.Must(parse[time.Duration](text.Style{}, input)), want)
	}
	Equal(t, lo.Must(parse[time.Time](text.Style{TimeLayout: "unix"}, "-1.75")), time.UnixMilli(-1750))
	_, err := parse[time.Time](text.Style{TimeLayout: "unix"}, "1706695200000")
	Fails(t, err, "within 3,000 years")
}

func comesBack[T any](t *testing.T, style text.Style, value T, want string) {
	t.Helper()
	written, err := style.Append(nil, lo.Must(schema.Compile(reflect.TypeFor[T]())), schema.RefOf(&value))
	OK(t, err)
	Equal(t, string(written), want)
	Equal(t, fmt.Sprint(lo.Must(parse[T](style, want))), fmt.Sprint(value))
}

func TestWhatAStyleWritesItReads(t *testing.T) {
	at := time.Date(2024, 1, 31, 9, 30, 0, 0, time.UTC)
	comesBack(t, text.Style{}, true, "true")
	comesBack(t, text.Style{}, uint8(200), "200")
	comesBack(t, text.Style{}, scalar.NewDecimal(-150, 2), "-1.50")
	comesBack(t, text.Style{}, lo.Must(scalar.ParseDate("2024-01-31")), "2024-01-31")
	comesBack(t, text.Style{}, at, "2024-01-31T09:30:00Z")
	comesBack(t, text.Style{TimeLayout: "02.01.2006 15:04"}, at, "31.01.2024 09:30")
	comesBack(t, text.Style{TimeLayout: "unix"}, at, "1706693400")
	comesBack(t, text.Style{NoExponent: true}, 1e21, "1000000000000000000000")
}
