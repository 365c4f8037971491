package rdbms

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mr2/mr2/internal/convert"
)

// encoder returns a parameter's value as its column takes it, or an error if the database would change it.
type encoder func(value any) (any, error)

// sqlType is a column's type, as a catalog prints it.
type sqlType struct {
	name             string
	precision, scale int
	isSized, hasZone bool
}

var typeSyntax = regexp.MustCompile(`^(\w*)(?:\((\d+)(?:,\s*(-?\d+))?\))?`)

// parseType takes the precision of a time that states none.
func parseType(declared string, timePrecision int) sqlType {
	declared = strings.ToLower(declared)
	if strings.HasSuffix(declared, "]") {
		return sqlType{name: "array"}
	}
	parts := typeSyntax.FindStringSubmatch(declared)
	t := sqlType{name: parts[1], precision: timePrecision, isSized: parts[2] != "", hasZone: strings.HasSuffix(declared, "with time zone")}
	if t.isSized {
		t.precision, _ = strconv.Atoi(parts[2])
		t.scale, _ = strconv.Atoi(parts[3]) // It is 0 if it is not there.
	}
	return t
}

func (t sqlType) encoder() encoder {
	return func(value any) (any, error) {
		switch v := value.(type) {
		case string:
			return value, t.check(v, false)
		case int64:
			if !t.isInteger() {
				return value, t.check(strconv.FormatInt(v, 10), false)
			}
		case float64:
			return value, t.check(strconv.FormatFloat(v, 'g', -1, 64), true)
		case time.Time:
			return value, t.check(v.Format(time.RFC3339Nano), false)
		}
		return value, nil
	}
}

func (t sqlType) isInteger() bool {
	return strings.HasSuffix(t.name, "int") || strings.HasSuffix(t.name, "integer")
}

// check looks for what would be rounded or cut. What is out of range the database refuses by itself.
func (t sqlType) check(value string, isFloat bool) error {
	const integerDigits, moneyDigits = 39, 19
	switch t.name {
	case "decimal", "numeric", "float", "real", "double":
		return t.checkNumber(value, isFloat)
	case "money":
		return convert.CheckDecimal(value, moneyDigits, 2)
	case "time", "timestamp", "datetime":
		return convert.CheckTime(value, t.precision, t.hasZone)
	case "date":
		return convert.CheckDate(value)
	}
	if t.isInteger() {
		return convert.CheckDecimal(value, integerDigits, 0)
	}
	return nil
}

func (t sqlType) checkNumber(number string, isFloat bool) error {
	if t.isSized {
		if err := convert.CheckDecimal(number, t.precision, t.scale); err != nil {
			return err
		}
	}
	isSingle := t.name == "float" || t.name == "real"
	switch {
	case isSingle && isFloat:
		return convert.CheckFloat32(number)
	case isSingle:
		return convert.CheckFloat(number, 32)
	case t.name == "double" && !isFloat:
		return convert.CheckFloat(number, 64)
	}
	return nil
}
