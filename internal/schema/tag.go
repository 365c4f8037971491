package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mr2/mr2/scalar"
)

type tag struct {
	name     string
	optional bool
	Stored
}

var tagOption = regexp.MustCompile(`^, *(date|time|uuid|json|text|millis|micros|nanos|local|optional|decimal\((\d+), *(\d+)\)|layout=(.+))`)

// parseTag reads `mr2:"name,option,..."`. A comma that no options follow is part of the name.
func parseTag(text string) (t tag) {
	for i := range text {
		if t = (tag{name: text[:i]}); text[i] == ',' && t.parseOptions(text[i:]) {
			return t
		}
	}
	return tag{name: text}
}

func (t *tag) parseOptions(options string) bool {
	for options != "" {
		match := tagOption.FindStringSubmatch(options)
		if match == nil {
			return false
		}
		option := match[1]
		t.Logical = cmp.Or(map[string]Logical{"date": Date, "time": TimeOfDay, "uuid": UUID, "json": JSON, "text": Text}[option], t.Logical)
		t.Unit = cmp.Or(map[string]time.Duration{
			"millis": time.Millisecond,
			"micros": time.Microsecond,
			"nanos":  time.Nanosecond,
		}[option], t.Unit)
		t.Local, t.optional, t.Layout = t.Local || option == "local", t.optional || option == "optional", match[4]
		if match[2] != "" {
			t.Precision, t.Scale = parseSize(match[2]), parseSize(match[3])
			t.Precision = cmp.Or(t.Precision, -1)
		}
		options = options[len(match[0]):]
	}
	return true
}

// parseSize returns -1 for what is no small number.
func parseSize(text string) int {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return -1
	}
	return int(n)
}

// With returns t as stored in the given way. That holds for the values inside pointers, lists and maps.
func (t *Type) With(s Stored) (_ *Type, err error) {
	if s == (Stored{}) {
		return t, nil
	}
	out := *t
	out.Fast = NotFast
	if t.Elem != nil && t.Logical == Plain && (s.Logical != UUID || !t.isSixteenBytes()) {
		out.Elem, err = t.Elem.With(s)
		return &out, err
	}
	out.Logical = cmp.Or(s.Logical, t.Logical)
	out.Unit = cmp.Or(s.Unit, t.Unit)
	out.Local = s.Local || t.Local
	out.Layout = cmp.Or(s.Layout, t.Layout)
	if s.Precision != 0 {
		out.Precision, out.Scale = s.Precision, s.Scale
	}
	out.Local = out.Local || s.Logical == TimeOfDay
	if out.Kind == Array && out.Parts == nil {
		out.Parts = t
	}
	isTime := t.Kind == Time && out.Logical == Plain
	var needs string
	switch {
	case s.Logical == Date && t.Kind != Time && (t.Kind != Int || t.Size != 4):
		needs = "the option date needs a time.Time, or days in an int32"
	case s.Logical == TimeOfDay && t.Logical != Duration:
		needs = "the option time needs a time.Duration"
	case s.Logical == UUID && t.Kind != String && !t.isSixteenBytes():
		needs = "the option uuid needs a string or 16 bytes"
	case s.Logical == JSON && !t.IsString():
		needs = "the option json needs a string or bytes"
	case s.Logical == Text && !t.Marshalers.Has(MarshalsText) && !t.Marshalers.Has(UnmarshalsText) && t.Logical != Duration:
		needs = "the option text needs a type with text marshalers, or a time.Duration"
	case s.Precision != 0 && t.Kind != Decimal && t.Kind != BigDecimal:
		needs = "the option decimal needs a scalar.Decimal"
	case s.Precision < 0 || s.Precision > scalar.MaxDigits || s.Scale < 0 || s.Scale > s.Precision:
		return nil, fmt.Errorf("a decimal has 1 to %d digits, and no more than those after its point", scalar.MaxDigits)
	case s.Unit != 0 && !isTime && out.Logical != TimeOfDay, s.Local && !isTime:
		needs = "a unit and the option local need a time.Time"
	case s.Layout != "" && t.Kind != Time && out.Logical != Date && (!t.IsNumber() || out.Logical != Plain):
		needs = "a layout needs a time, a date or a number"
	case s.Layout != "" && t.IsNumber() && out.Logical == Plain:
		_, _, err = ParseNumberLayout(s.Layout)
	}
	if needs != "" {
		return nil, fmt.Errorf("%s, not %s", needs, t)
	}
	return &out, err
}

// IsNumber reports whether t is an integer, a float or a decimal.
func (t *Type) IsNumber() bool {
	return t.Kind == Int || t.Kind == Uint || t.Kind == Float || t.Kind == Decimal || t.Kind == BigDecimal
}

// ParseNumberLayout reads how the number 1234.5 is written. group may be empty.
func ParseNumberLayout(layout string) (group, point string, err error) {
	before, number, _ := CutCurrency(layout)
	group, point, _ = strings.Cut(strings.TrimPrefix(number, "1"), "234")
	point, _, _ = strings.Cut(point, "5")
	hasMarks := (point == "." || point == ",") && group != point && !strings.ContainsAny(group, "0123456789+-eE")
	if !strings.HasPrefix(number, "1") || !hasMarks || strings.ContainsAny(before, "+-(") {
		return "", "", fmt.Errorf(`the layout %q does not show the number 1234.5, as "1.234,5" and "1,234.5" do`, layout)
	}
	return group, point, nil
}

// CutCurrency returns what a number's layout has before and after its digits.
func CutCurrency(layout string) (before, number, after string) {
	isDigit := func(r rune) bool { return r >= '0' && r <= '9' }
	start := max(0, strings.IndexFunc(layout, isDigit))
	end := strings.LastIndexFunc(layout, isDigit) + 1
	return layout[:start], layout[start:end], layout[end:]
}
