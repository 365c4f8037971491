// Package infer finds the columns of a file, and writes them as a Go struct.
package infer

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// class is a set of the scalar types that every value so far would fit.
type class uint8

// The classes, the narrowest first. With none, the values are strings.
const (
	isBool class = 1 << iota
	isInteger
	isDecimal
	isFloat
	isDate
	isLocalTime
	isInstant
	isUUID
)

// guess is what the values of one column have shown.
type guess struct {
	// values counts those that are not NULL.
	values  int
	hasNull bool
	// shape is s for scalars, { or [, and ? once they differ.
	shape byte
	fits  class
	// whole and scale are the most digits before and after a point. varies is set if the latter differ.
	whole, scale int
	varies       bool
	// hasBare is set once JSON has had a value without quotes.
	hasNanos, hasBare bool
	// hasCode is set by a number such as 12E3, which is one only beside others that have a point or a signed exponent.
	hasCode, hasReal bool
	names            []string
	members          map[string]*guess
	element          *guess
}

// maxMembers is how many names make an object a map rather than a struct.
const maxMembers = 1000

func (g *guess) see(shape byte) {
	g.values++
	if g.values == 1 {
		g.shape, g.fits = shape, ^class(0)
	} else if g.shape != shape {
		g.shape = '?'
	}
}

var (
	// A leading zero or plus would be lost in a number.
	number = regexp.MustCompile(`^-?(0|[1-9]\d*)(?:\.(\d+))?([eE][-+]?\d+)?$`)
	moment = regexp.MustCompile(`^\d{4}-\d\d-\d\d(?:([T ]\d\d:\d\d)(?::\d\d(?:\.(\d{1,9}))?)?( ?(?:Z|UTC|[-+][\d:]+(?: [A-Z]{3,5})?))?)?$`)
)

// addText takes a scalar, which may be of the given classes.
func (g *guess) addText(value string, may class) {
	g.see('s')
	var fits class
	if may &= g.fits; may&(isInteger|isDecimal|isFloat) != 0 {
		fits = g.numberClasses(value)
	}
	if may&isBool != 0 && (strings.EqualFold(value, "true") || strings.EqualFold(value, "false")) {
		fits = isBool
	} else if may&isUUID != 0 && len(value) == 36 && uuid.Validate(value) == nil && value == strings.ToLower(value) {
		fits = isUUID
	} else if fits == 0 && may&(isDate|isLocalTime|isInstant) != 0 {
		fits = g.timeClasses(value)
	}
	g.fits = may & fits
}

func (g *guess) numberClasses(value string) class {
	whole, fraction, exponent := strings.TrimPrefix(value, "-"), "", ""
	if strings.Trim(whole, "0123456789") != "" || whole == "" || whole[0] == '0' {
		match := number.FindStringSubmatch(value)
		if match == nil {
			return 0
		}
		whole, fraction, exponent = match[1], match[2], match[3]
	}
	isReal := fraction != "" || strings.ContainsAny(exponent, "+-")
	g.hasReal, g.hasCode = g.hasReal || isReal, g.hasCode || exponent != "" && !isReal
	g.varies = g.varies || g.values > 1 && len(fraction) != g.scale
	g.whole, g.scale = max(g.whole, len(whole)), max(g.scale, len(fraction))
	var fits class
	if _, err := strconv.ParseInt(value, 10, 64); err == nil {
		fits |= isInteger
	}
	if exponent == "" && g.whole+g.scale <= scalar.MaxDigits {
		fits |= isDecimal
	}
	const floatDigits = 17 // The most that a program prints of a float.
	if _, err := strconv.ParseFloat(value, 64); err == nil && len(strings.Trim(whole+fraction, "0")) <= floatDigits &&
		(len(whole) < 16 || exponent != "") {
		fits |= isFloat
	}
	return fits
}

func (g *guess) timeClasses(value string) class {
	match := moment.FindStringSubmatch(value)
	if match == nil || !new(text.Style).IsTime(value) {
		return 0
	}
	g.hasNanos = g.hasNanos || len(strings.TrimRight(match[2], "0")) > 6
	switch {
	case match[1] == "":
		return isDate | isLocalTime
	case match[3] == "":
		return isLocalTime
	}
	return isInstant
}

func (g *guess) member(name string) *guess {
	if g.members == nil {
		g.members = map[string]*guess{}
	}
	if g.members[name] == nil {
		g.members[name], g.names = new(guess), append(g.names, name)
	}
	return g.members[name]
}

// addJSON takes the decoder's next value.
func (g *guess) addJSON(d *jsontext.Decoder, depth int) error {
	kind := byte(d.PeekKind())
	if g.shape == '?' && kind != 'n' || depth >= schema.MaxDepth/3 && (kind == '{' || kind == '[') {
		// A Go type takes more levels than its JSON.
		g.see('?')
		return d.SkipValue()
	}
	token, err := d.ReadToken()
	switch {
	case err != nil:
		return err
	case kind == 'n':
		g.hasNull = true
	case kind == '"':
		g.addText(token.String(), isDate|isLocalTime|isInstant|isUUID)
		if g.hasBare {
			g.shape = '?'
		}
	case kind != '{' && kind != '[':
		g.addText(token.String(), isBool|isInteger|isDecimal|isFloat)
		if g.fits == 0 {
			g.shape = '?'
		}
		g.hasBare = true
	default:
		return g.addNested(d, kind, depth)
	}
	return nil
}

func (g *guess) addNested(d *jsontext.Decoder, kind byte, depth int) (err error) {
	g.see(kind)
	for err == nil && d.PeekKind() != '}' && d.PeekKind() != ']' {
		if g.element == nil {
			g.element = new(guess)
		}
		inner := g.element
		if kind == '{' {
			name, err := d.ReadToken()
			if err != nil {
				return err
			} else if len(g.names) <= maxMembers || depth == 0 && len(g.names) <= schema.MaxColumns {
				inner = g.member(name.String())
			}
		}
		err = inner.addJSON(d, depth+1)
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// rawRow is a row of JSON as it is written.
type rawRow struct{ Text stdjson.RawMessage }

func (r *rawRow) UnmarshalJSON(text []byte) error {
	r.Text = text
	if text[0] != '{' {
		return errors.New("a row must be an object")
	}
	return nil
}

// declared formats the type as a schema string does.
func (g *guess) declared() string {
	switch {
	case g.values == 0:
		return "string"
	case g.shape == '[':
		return "array<" + cmp.Or(g.element, new(guess)).declared() + ">"
	case g.shape == '{' && len(g.names) > maxMembers:
		return "map<string,json>"
	case g.shape == '{' && len(g.names) > 0 && len(lo.UniqBy(lo.Compact(g.names), strings.ToLower)) == len(g.names):
		return "struct<" + g.columns() + ">"
	case g.shape != 's':
		return "json"
	case g.hasCode && !g.hasReal && !g.hasBare:
		return "string"
	}
	const moneyScale = 4
	digits := map[bool]string{true: "(9)"}[g.hasNanos]
	narrowest := g.fits & -g.fits
	switch {
	case narrowest == isDecimal && (g.fits&isFloat == 0 || !g.varies && g.scale > 1 && g.scale <= moneyScale):
		return fmt.Sprintf("decimal(%d,%d)", map[bool]int{true: 18, false: scalar.MaxDigits}[g.whole+g.scale <= 18], g.scale)
	case narrowest == isDecimal || narrowest == isFloat:
		return "double"
	default:
		return map[class]string{
			0:           "string",
			isBool:      "boolean",
			isInteger:   "bigint",
			isDate:      "date",
			isLocalTime: "timestamp_ntz" + digits,
			isInstant:   "timestamp" + digits,
			isUUID:      "uuid",
		}[narrowest]
	}
}

func (g *guess) columns() string {
	return strings.Join(lo.Map(g.names, func(name string, _ int) string { return schema.Declare(name, g.members[name].declared()) }), ",")
}

// inner returns the guess of a member or, for no name, of an element. It is nil if that may be NULL for all that is known.
func (g *guess) inner(name string) *guess {
	if g == nil {
		return nil
	} else if name == "" {
		return g.element
	}
	m := g.members[name]
	if m != nil && m.values < g.values {
		m.hasNull = true
	}
	return m
}
