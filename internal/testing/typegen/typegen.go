// Package typegen draws Go types, and values of them, for property tests.
package typegen

import (
	"bytes"
	"database/sql"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// Secret has no exported field, and marshals itself.
type Secret struct{ n int32 }

// MarshalText implements encoding.TextMarshaler.
func (s Secret) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "secret %d", s.n), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Secret) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "secret %d", &s.n)
	return err
}

// Stars is a number with a form of its own.
type Stars uint8

// MarshalText implements encoding.TextMarshaler.
func (s Stars) MarshalText() ([]byte, error) { return bytes.Repeat([]byte("*"), int(s)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Stars) UnmarshalText(text []byte) error {
	*s = Stars(len(text))
	if len(bytes.Trim(text, "*")) > 0 {
		return errors.New("not stars")
	}
	return nil
}

// Pair marshals itself only in JSON.
type Pair struct{ a, b int16 }

// MarshalJSON implements json.Marshaler.
func (p Pair) MarshalJSON() ([]byte, error) { return stdjson.Marshal([]int16{p.a, p.b}) }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Pair) UnmarshalJSON(text []byte) error { return stdjson.Unmarshal(text, &[]any{&p.a, &p.b}) }

// Base is for embedding.
type Base struct {
	Made int16 `json:"made"`
	By   string
}

// Options narrow what is drawn.
type Options struct {
	// Ordered leaves out what cannot be a key.
	Ordered bool
	// Standard leaves out what we marshal otherwise than encoding/json, and adds the options of json tags.
	Standard bool
}

type leaf struct {
	goType reflect.Type
	tag    string
	draw   func(*rapid.T) reflect.Value
}

func leafOf[T any](tag string, g *rapid.Generator[T]) leaf {
	return leaf{reflect.TypeFor[T](), tag, func(t *rapid.T) reflect.Value { return reflect.ValueOf(g.Draw(t, "value")) }}
}

func nullOf[T, N any](g *rapid.Generator[T], wrap func(T, bool) N) leaf {
	return leafOf("", rapid.Map(rapid.Ptr(g, true), func(v *T) N { return wrap(lo.FromPtr(v), v != nil) }))
}

var leaves = sync.OnceValue(func() []leaf {
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("ab 1,;\"'{<é語\U0001F600")), 0, 20, -1)
	times := rapid.Map(rapid.Int64Range(-6e16, 2.5e17), func(n int64) time.Time { return time.UnixMicro(n).UTC() })
	money := rapid.Map(rapid.Int64Range(-1e14, 1e14), func(n int64) scalar.Decimal { return scalar.NewDecimal(n, 2) })
	wide := rapid.Map(rapid.StringMatching(`-?[1-9][0-9]{0,19}\.[0-9]{18}`), scalar.MustParseDecimal)
	return []leaf{
		leafOf("", rapid.Bool()), leafOf("", rapid.Int8()), leafOf("", rapid.Int32()), leafOf("", rapid.Int64()),
		leafOf("", rapid.Uint16()), leafOf("", rapid.Uint32()),
		leafOf("", rapid.Uint64()), leafOf("", rapid.Float32()), leafOf("", rapid.Float64()), leafOf("", texts), leafOf("", times),
		leafOf("", rapid.Map(texts, func(s string) []byte { return []byte(s) })), leafOf(",decimal(17,2)", money), leafOf("", wide),
		leafOf("", rapid.Map(rapid.Int32Range(-719_000, 2_900_000), func(n int32) scalar.Date { return scalar.Date(n) })),
		leafOf("", rapid.Make[uuid.UUID]()), leafOf("", rapid.Make[time.Duration]()),
		leafOf("", rapid.OneOf(rapid.Map(rapid.Make[[4]byte](), netip.AddrFrom4), rapid.Map(rapid.Make[[16]byte](), netip.AddrFrom16))),
		leafOf("", rapid.SampledFrom([]stdjson.RawMessage{[]byte(`{"a":[1,null]}`), []byte(`"x"`), []byte(`1.5`)})),
		leafOf("", rapid.Map(rapid.Int32(), func(n int32) Secret { return Secret{n} })),
		leafOf("", rapid.Map(rapid.Int16Range(-99, 99), func(n int16) Pair { return Pair{n, -n} })),
		leafOf("", rapid.Map(rapid.Int8Range(0, 5), func(n int8) struct{ Rating Stars } { return struct{ Rating Stars }{Stars(n)} })),
		// Those that are not Standard come last.
		leafOf("", rapid.Map(wide, schema.Big)), leafOf(",local", times),
		nullOf(texts, func(v string, ok bool) sql.NullString { return sql.NullString{String: v, Valid: ok} }),
		nullOf(times, func(v time.Time, ok bool) sql.NullTime { return sql.NullTime{Time: v, Valid: ok} }),
		nullOf(rapid.Int16(), func(v int16, ok bool) sql.Null[int16] { return sql.Null[int16]{V: v, Valid: ok} }),
	}
})

const notStandard = 5

// Struct draws a struct of up to depth more levels.
func (o Options) Struct(t *rapid.T, depth int) reflect.Type {
	fields := lo.Times(rapid.IntRange(1, 5).Draw(t, "fields"), func(i int) reflect.StructField {
		goType, tag := o.field(t, depth)
		f := reflect.StructField{Name: fmt.Sprint("F", i), Type: goType, Tag: reflect.StructTag(fmt.Sprintf("mr2:%q", tag))}
		options := []string{"", fmt.Sprint("f_", i)}
		if o.Standard {
			options = append(options, "-", ",omitempty", "same,omitzero", ",string")
		}
		f.Tag += reflect.StructTag(fmt.Sprintf(" json:%q", rapid.SampledFrom(options).Draw(t, "json")))
		return f
	})
	if embedded := rapid.IntRange(0, 5).Draw(t, "embedded"); embedded > 3 {
		base := reflect.StructField{
			Name:      "Base",
			Anonymous: true,
			Type:      []reflect.Type{reflect.TypeFor[Base](), reflect.TypeFor[*Base]()}[embedded-4],
		}
		fields = slices.Insert(fields, 0, base)
	}
	return reflect.StructOf(fields)
}

func (o Options) field(t *rapid.T, depth int) (_ reflect.Type, tag string) {
	shape := rapid.IntRange(0, 9).Draw(t, "shape")
	if depth == 0 || shape < 5 {
		all := leaves()
		if o.Standard {
			all = all[:len(all)-notStandard]
		}
		l := all[rapid.Uint64().Draw(t, "leaf")%uint64(len(all))]
		return l.goType, l.tag
	} else if shape == 5 {
		return o.Struct(t, depth-1), ""
	}
	inner, tag := o.field(t, depth-1)
	switch {
	case shape == 6 && !lo.Must(schema.Compile(inner)).AllowsNull(): // Formats have one NULL.
		return reflect.PointerTo(inner), tag
	case shape == 7:
		return reflect.ArrayOf(2, inner), tag
	case shape == 8 && !o.Ordered:
		return reflect.MapOf(rapid.SampledFrom([]reflect.Type{reflect.TypeFor[string](), reflect.TypeFor[int32](),
			reflect.TypeFor[uuid.UUID]()}).Draw(t, "key"), inner), tag
	default:
		return reflect.SliceOf(inner), tag
	}
}

// Value draws a value that can be addressed.
func Value(t *rapid.T, goType reflect.Type) reflect.Value {
	v := reflect.New(goType).Elem()
	fill(t, v, "")
	return v
}

func fill(t *rapid.T, v reflect.Value, tag string) {
	if l, ok := lo.Find(leaves(), func(l leaf) bool { return l.goType == v.Type() && l.tag == tag }); ok {
		v.Set(l.draw(t))
		return
	}
	n := rapid.IntRange(-1, 3).Draw(t, "length")
	kind := v.Kind()
	switch {
	case kind == reflect.Struct:
		for f, field := range v.Fields() {
			fill(t, field, f.Tag.Get("mr2"))
		}
	case kind == reflect.Int16:
		v.SetInt(int64(n))
	case n < 0 && kind != reflect.Array:
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), tag)
	case kind == reflect.Map:
		for v.Set(reflect.MakeMap(v.Type())); n > 0; n-- {
			element := reflect.New(v.Type().Elem()).Elem()
			fill(t, element, tag)
			v.SetMapIndex(Value(t, v.Type().Key()), element)
		}
	default:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			fill(t, v.Index(i), tag)
		}
	}
}

// Comparing returns the options with which cmp compares such values.
func Comparing() gocmp.Option {
	return cmpopts.EquateComparable(netip.Addr{}, Secret{}, Pair{})
}

// Ref returns the address of a value.
func Ref(v reflect.Value) schema.Ref {
	return *schema.At[schema.Ref](schema.RefOf(new(v.Addr().UnsafePointer())))
}
