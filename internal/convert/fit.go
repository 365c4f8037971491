package convert

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/format/text"
)

// The checks here are for a value that a database parses from text, and would round or cut without a word.
// Each passes text that it cannot parse, which is the database's to refuse.

func misfit(value, column string) error {
	return fmt.Errorf("%s does not fit %s", text.Quote([]byte(value)), column)
}

// parseDecimal bounds the exponent, since comparing takes memory for each digit.
func parseDecimal(number string) (d decimal.Decimal, isNumber, isBounded bool) {
	d, err := decimal.NewFromString(strings.TrimSpace(number))
	return d, err == nil, max(d.Exponent(), -d.Exponent()) < text.MaxDecimalDigits
}

// CheckDecimal checks a number against a DECIMAL(precision, scale).
func CheckDecimal(number string, precision, scale int) error {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(number, "-0"), ".")
	if len(whole) <= precision-scale && len(fraction) <= scale && !strings.ContainsAny(number, "eE") {
		return nil
	}
	d, isNumber, isBounded := parseDecimal(number)
	if !isNumber || isBounded && d.Round(int32(scale)).Equal(d) && d.Abs().LessThan(decimal.New(1, int32(precision-scale))) {
		return nil
	}
	return misfit(number, fmt.Sprintf("a number of %d digits with %d after the point", precision, scale))
}

// CheckFloat checks an integer or a decimal against a float of 32 or 64 bits, which must give the same digits back.
func CheckFloat(number string, bits int) error {
	safeDigits := 15
	if bits == 32 {
		safeDigits = 6
	}
	if len(number) <= safeDigits && !strings.ContainsAny(number, "eE") {
		return nil
	}
	d, isNumber, isBounded := parseDecimal(number)
	if !isNumber {
		return nil
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(number), bits)
	if err == nil && isBounded {
		isExact := new(big.Rat).SetFloat64(f).Cmp(d.Rat()) == 0
		// What can be read back as an integer shows all of its digits, and not only the fewest that tell one float from the next.
		isInteger := d.IsInteger() && math.Abs(f) <= math.MaxInt64
		if isExact || !isInteger && decimal.RequireFromString(strconv.FormatFloat(f, 'g', -1, bits)).Equal(d) {
			return nil
		}
	}
	return misfit(number, fmt.Sprintf("a float of %d bits", bits))
}

// CheckFloat32 checks a float of 64 bits against one of 32.
func CheckFloat32(number string) error {
	f, err := strconv.ParseFloat(number, 64)
	again, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64)
	if err != nil || math.IsNaN(f) || again == f || float64(float32(f)) == f {
		return nil
	}
	return misfit(number, "a float of 32 bits")
}

const digits = "0123456789"

// splitTime cuts the likes of "2024-01-31 09:30:00.25+01" into "09:30:00", "25" and "+01".
func splitTime(value string) (clock, fraction, rest string) {
	colon := strings.IndexByte(value, ':')
	if colon < 0 {
		return "", "", ""
	}
	rest = strings.TrimLeft(value[colon:], digits+":")
	clock = value[len(strings.TrimRight(value[:colon], digits)) : len(value)-len(rest)]
	if after, ok := strings.CutPrefix(rest, "."); ok {
		rest = strings.TrimLeft(after, digits)
		fraction = after[:len(after)-len(rest)]
	}
	return clock, strings.TrimRight(fraction, "0"), rest
}

// inUTC matches what may follow a clock without naming another zone.
var inUTC = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i)\s*([ap]m)?\s*(z|[+-]00(:?00)?)?\s*(utc|gmt)?\s*(\d{4})?\s*(bc|ad)?\s*$`)
})

// CheckTime checks a time against a column that keeps so many digits of a second, and may heed its zone.
func CheckTime(value string, precision int, hasZone bool) error {
	_, fraction, rest := splitTime(value)
	if len(fraction) > precision {
		return misfit(value, fmt.Sprintf("a column that keeps %d digits of a second", precision))
	} else if !hasZone && rest != "" && rest != "Z" && !inUTC().MatchString(rest) {
		return misfit(value, "a column without a time zone: give it as a time.Time, which is stored in UTC")
	}
	return nil
}

// CheckDate checks that a date has no time of day.
func CheckDate(value string) error {
	clock, fraction, _ := splitTime(value)
	if strings.Trim(clock, "0:") != "" || fraction != "" {
		return misfit(value, "a date")
	}
	return nil
}
