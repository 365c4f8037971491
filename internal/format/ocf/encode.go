package ocf

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// encode appends a value.
type encode func(dst []byte, r schema.Ref) ([]byte, error)

// object is a part of a schema, as JSON.
type object = map[string]any

// compiler makes the schema of a type, and its encoder.
type compiler struct {
	Options
	// records counts them, since each needs a name of its own.
	records int
}

func appendBytes(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }

func (c *compiler) compile(t *schema.Type) (any, encode, error) {
	avroType, value, err := c.value(t.NonNull())
	if !t.AllowsNull() {
		return avroType, value, err
	}
	return []any{"null", avroType}, func(dst []byte, r schema.Ref) ([]byte, error) {
		inner, r, ok := t.Deref(r)
		if !ok || inner.IsNull(r) {
			return append(dst, 0), nil
		}
		return value(binary.AppendVarint(dst, 1), r)
	}, err
}

func (c *compiler) value(t *schema.Type) (any, encode, error) {
	switch {
	case t.IsScalar():
		return c.scalar(t)
	case t.Kind == schema.Map:
		return c.mapping(t)
	case t.Kind == schema.Struct:
		avroType, fields, err := c.record(t.Fields)
		return avroType, func(dst []byte, r schema.Ref) (_ []byte, err error) {
			for i, f := range t.Fields {
				if dst, err = fields[i](dst, r.Add(f.Offset)); err != nil {
					return dst, text.InColumn(f.Name, err)
				}
			}
			return dst, nil
		}, err
	}
	items, elem, err := c.compile(t.Elem)
	return object{"type": "array", "items": items}, func(dst []byte, r schema.Ref) (_ []byte, err error) {
		if t.Len(r) > 0 {
			dst = binary.AppendVarint(dst, int64(t.Len(r)))
		}
		for i := range t.Len(r) {
			if dst, err = elem(dst, t.Index(r, i)); err != nil {
				return dst, text.InElement(i, err)
			}
		}
		return append(dst, 0), nil
	}, err
}

var validName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (c *compiler) record(fields []schema.Field) (any, []encode, error) {
	c.records++
	name, members, encoders := fmt.Sprint("Record", c.records), []object{}, []encode{}
	taken := map[string]bool{}
	for _, f := range fields {
		safe := strings.NewReplacer(" ", "_", "-", "_").Replace(f.Name) // Reading finds the column by either.
		if !validName.MatchString(safe) || taken[safe] {
			return nil, nil, fmt.Errorf("rename the column %q: Avro needs distinct names of ASCII letters, then also digits and _", f.Name)
		}
		taken[safe] = true
		avroType, value, err := c.compile(f.Type)
		if err != nil {
			return nil, nil, text.InColumn(f.Name, err)
		}
		member := object{"name": safe, "type": avroType}
		if f.Type.AllowsNull() {
			member["default"] = nil
		}
		members, encoders = append(members, member), append(encoders, value)
	}
	return object{"type": "record", "name": name, "fields": members}, encoders, nil
}

func (c *compiler) mapping(t *schema.Type) (any, encode, error) {
	if !t.Key.IsScalar() || t.Key.AllowsNull() {
		return nil, nil, fmt.Errorf("the keys of Avro's maps are strings, and %s has no plain text", t.Key)
	}
	key := c.text(t.Key)
	values, elem, err := c.compile(t.Elem)
	return object{"type": "map", "values": values}, func(dst []byte, r schema.Ref) (_ []byte, err error) {
		entries := t.Entries(r)
		if len(entries) > 0 {
			dst = binary.AppendVarint(dst, int64(len(entries)))
		}
		for _, e := range entries {
			if dst, err = key(dst, e.Key); err != nil {
				return dst, err
			} else if dst, err = elem(dst, e.Value); err != nil {
				return dst, err
			}
		}
		return append(dst, 0), nil
	}, err
}

func (c *compiler) text(t *schema.Type) encode {
	var formatted []byte
	return func(dst []byte, r schema.Ref) (_ []byte, err error) {
		if formatted, err = c.Style.Append(formatted[:0], t, r); err == nil && !utf8.Valid(formatted) {
			err = fmt.Errorf("%s is not UTF-8, as Avro's strings must be: use []byte", text.Quote(formatted))
		}
		return appendBytes(dst, formatted), err
	}
}

func logical(kind, name string) object { return object{"type": kind, "logicalType": name} }

func long(value func(schema.Ref) (int64, error)) encode {
	return func(dst []byte, r schema.Ref) ([]byte, error) {
		n, err := value(r)
		return binary.AppendVarint(dst, n), err
	}
}

func (c *compiler) scalar(t *schema.Type) (any, encode, error) {
	switch {
	case t.Logical == schema.UUID:
		return logical("string", "uuid"), c.text(t), nil
	case t.Logical == schema.Text || t.Logical == schema.JSON || t.Kind == schema.Marshaled || t.Kind == schema.String:
		return "string", c.text(t), nil
	case t.Logical == schema.Date:
		return logical("int", "date"), long(func(r schema.Ref) (int64, error) {
			date, err := c.Style.DateAt(t, r)
			return int64(date), err
		}), nil
	case t.Logical == schema.TimeOfDay:
		return logical("long", "time-micros"), long(func(r schema.Ref) (int64, error) { return c.clock(*schema.At[time.Duration](r)) }), nil
	}
	switch t.Kind {
	case schema.Bool:
		return "boolean", func(dst []byte, r schema.Ref) ([]byte, error) {
			return append(dst, lo.Ternary[byte](*r.Bool(), 1, 0)), nil
		}, nil
	case schema.Bytes:
		return "bytes", func(dst []byte, r schema.Ref) ([]byte, error) { return appendBytes(dst, *r.Bytes()), nil }, nil
	case schema.Int, schema.Uint:
		return integer(t)
	case schema.Float:
		return float(t)
	case schema.Time:
		return c.timestamp(t)
	}
	return c.decimal(t)
}

func integer(t *schema.Type) (any, encode, error) {
	bits := cmp.Or(t.Bits, 8*int(t.Size))
	isInt := bits < 32 || bits == 32 && t.Kind == schema.Int && !t.Unsigned
	return lo.Ternary(isInt, "int", "long"), long(func(r schema.Ref) (int64, error) {
		switch {
		case t.Kind == schema.Int && !text.FitsBits(t.Int(r), t):
			return 0, fmt.Errorf("%d does not fit %s", t.Int(r), t)
		case t.Kind == schema.Int:
			return t.Int(r), nil
		case t.Uint(r) > math.MaxInt64:
			return 0, fmt.Errorf("%d does not fit Avro's long", t.Uint(r))
		}
		return int64(t.Uint(r)), nil
	}), nil
}

func float(t *schema.Type) (any, encode, error) {
	if t.Size == 8 && t.Bits == 0 {
		return "double", func(dst []byte, r schema.Ref) ([]byte, error) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(t.Float(r))), nil
		}, nil
	}
	return "float", func(dst []byte, r schema.Ref) ([]byte, error) {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(t.Float(r)))), nil
	}, nil
}

func (c *compiler) clock(d time.Duration) (int64, error) {
	if d%time.Microsecond != 0 && !c.RoundTimes {
		return 0, fmt.Errorf("%s is finer than a microsecond: give files.RoundTimes", d)
	}
	return d.Round(time.Microsecond).Microseconds(), text.CheckTimeOfDay(d)
}

func (c *compiler) timestamp(t *schema.Type) (any, encode, error) {
	unit := cmp.Or(t.Unit, c.TimeUnit, time.Microsecond)
	name := "timestamp-" + map[time.Duration]string{time.Millisecond: "millis", time.Microsecond: "micros", time.Nanosecond: "nanos"}[unit]
	if t.Local {
		name = "local-" + name
	}
	return logical("long", name), long(func(r schema.Ref) (int64, error) {
		at := *r.Time()
		if t.Local {
			at = c.Style.Wall(at)
		}
		if c.RoundTimes {
			at = at.Round(unit)
		}
		n, exact := text.ToEpoch(at, unit)
		if !exact {
			return 0, fmt.Errorf("%s does not fit %s: give another files.TimeUnit, or files.RoundTimes", at.Format(time.RFC3339Nano), name)
		}
		return n, nil
	}), nil
}

func (c *compiler) decimal(t *schema.Type) (any, encode, error) {
	precision, scale := t.Precision, t.Scale
	if precision == 0 {
		precision, scale = scalar.MaxDigits, c.DecimalScale
	}
	if precision > scalar.MaxDigits || scale < 0 || scale > precision {
		return nil, nil, fmt.Errorf("DECIMAL(%d,%d) is not written: the limit is %d digits", precision, scale, scalar.MaxDigits)
	}
	avroType := object{"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
	return avroType, func(dst []byte, r schema.Ref) ([]byte, error) {
		d, err := text.FitAt(t, r, precision, scale)
		high, low := d.Digits()
		digits := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(high)), low)
		for len(digits) > 1 && int8(digits[0]) == int8(digits[1])>>7 { // The byte only repeats the sign.
			digits = digits[1:]
		}
		return appendBytes(dst, digits), err
	}, nil
}
