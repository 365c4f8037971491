// Package convert puts values of any type into the columns of a table, exactly or not at all.
package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// Func stores the value at src in dst.
type Func func(dst, src schema.Ref, arena *schema.Arena) error

// Value returns the conversion to a type of a schema string. The result may share memory with its source.
// Types that convert one way can also be read the other.
func Value(from, to *schema.Type) (Func, error) {
	present, err := ofPresent(from.NonNull(), to.NonNull())
	if err == nil && present == nil {
		err = fmt.Errorf("it is %s, not %s", to, from)
	}
	return func(dst, src schema.Ref, arena *schema.Arena) error {
		if !from.IsNull(src) {
			_, src, _ = from.Deref(src)
			_, dst = to.Fill(dst, arena)
			return present(dst, src, arena)
		} else if !to.AllowsNull() {
			return errors.New("a map's key cannot be NULL")
		}
		to.Clear(dst)
		return nil
	}, err
}

// ofPresent returns nil if the types do not go together.
func ofPresent(from, to *schema.Type) (Func, error) {
	switch {
	case from.Logical == schema.Void:
		return func(_, _ schema.Ref, _ *schema.Arena) error { return errors.New("a void holds only NULL") }, nil
	case from.IsScalar() != to.IsScalar():
		return nil, nil
	case to.IsScalar():
		return scalarOf(from, to), nil
	case to.Kind == schema.Slice && (from.Kind == schema.Slice || from.Kind == schema.Array):
		return list(from, to)
	case to.Kind == schema.Map && from.Kind == schema.Map:
		return entries(from, to)
	case to.Kind == schema.Struct && from.Kind == schema.Struct:
		return fields(from, to)
	}
	return nil, nil
}

func list(from, to *schema.Type) (Func, error) {
	element, err := Value(from.Elem, to.Elem)
	return func(dst, src schema.Ref, arena *schema.Arena) error {
		to.Make(dst, from.Len(src), arena)
		for i := range from.Len(src) {
			if err := element(to.Index(dst, i), from.Index(src, i), arena); err != nil {
				return text.InElement(i, err)
			}
		}
		return nil
	}, err
}

func entries(from, to *schema.Type) (Func, error) {
	key, keyErr := Value(from.Key, to.Key)
	value, err := Value(from.Elem, to.Elem)
	return func(dst, src schema.Ref, arena *schema.Arena) error {
		all := from.Entries(src)
		to.Make(dst, len(all), arena)
		for _, given := range all {
			e := to.NewEntry()
			if err := cmp.Or(key(e.Key, given.Key, arena), value(e.Value, given.Value, arena)); err != nil {
				return err
			}
			to.Put(dst, e)
		}
		return nil
	}, cmp.Or(keyErr, err)
}

// fields goes by name. Those that from lacks are NULL.
func fields(from, to *schema.Type) (Func, error) {
	names := lo.Map(to.Fields, func(f schema.Field, _ int) string { return f.Name })
	places, err := Places(from.Fields, names)
	stores := make([]Func, len(places))
	for i := 0; i < len(places) && err == nil; i++ {
		stores[i], err = Value(from.Fields[i].Type, to.Fields[places[i]].Type)
		err = text.InColumn(from.Fields[i].Name, err)
	}
	return func(dst, src schema.Ref, arena *schema.Arena) error {
		for i, store := range stores {
			if err := store(dst.Add(to.Fields[places[i]].Offset), src.Add(from.Fields[i].Offset), arena); err != nil {
				return text.InColumn(from.Fields[i].Name, err)
			}
		}
		return nil
	}, err
}

// Places returns where each field is among some names.
func Places(fields []schema.Field, names []string) (places []int, _ error) {
	finder := text.NewFinder(names)
	for _, f := range fields {
		place, err := finder.Find(f)
		if err != nil {
			return nil, err
		} else if place < 0 {
			return nil, fmt.Errorf("%s is not among the columns %q", f.Name, names)
		} else if slices.Contains(places, place) {
			return nil, fmt.Errorf("two fields stand for the column %q", names[place])
		}
		places = append(places, place)
	}
	return places, nil
}

// IsStoredAsText reports whether a table holds a scalar as its text.
func IsStoredAsText(t *schema.Type) bool {
	return t.Logical == schema.Text || t.Kind > schema.BigDecimal
}

func scalarOf(from, to *schema.Type) Func {
	isTime := from.Kind == schema.Time || from.Logical == schema.Date
	switch {
	case to.Kind == schema.String && (from.IsString() || IsStoredAsText(from)):
		return stringOf(from, to)
	case IsStoredAsText(from):
	case to.Kind == schema.Bytes && from.IsString():
		return func(dst, src schema.Ref, _ *schema.Arena) error {
			*dst.Bytes() = append([]byte{}, src.Text()...)
			return nil
		}
	case to.Logical == schema.Date && isTime:
		return func(dst, src schema.Ref, _ *schema.Arena) (err error) {
			*schema.At[scalar.Date](dst), err = new(text.Style).DateAt(from, src)
			return err
		}
	case to.Kind == schema.Time && isTime && from.Kind != schema.Time:
		return func(dst, src schema.Ref, _ *schema.Arena) error {
			*dst.Time() = schema.At[scalar.Date](src).Time()
			return nil
		}
	case to.Kind == schema.BigDecimal && from.Kind == schema.Decimal:
		return func(dst, src schema.Ref, _ *schema.Arena) error {
			*dst.BigDecimal() = schema.Big(*src.Decimal())
			return src.Decimal().Err()
		}
	case to.Logical == schema.Date || from.Logical == schema.Date && from.Kind != schema.Time:
	case to.Logical == schema.TimeOfDay && from.Logical != schema.TimeOfDay && from.Logical != schema.Duration:
	case (to.Kind == schema.Int || to.Kind == schema.Uint) && (from.Kind == schema.Int || from.Kind == schema.Uint):
		return integerOf(from, to)
	case to.Kind == schema.Float && from.Kind == schema.Float:
		return func(dst, src schema.Ref, _ *schema.Arena) error {
			to.SetFloat(dst, from.Float(src))
			return nil
		}
	case to.Kind == from.Kind:
		return func(dst, src schema.Ref, _ *schema.Arena) error {
			to.Copy(dst, src)
			return nil
		}
	}
	return nil
}

func stringOf(from, to *schema.Type) Func {
	isPlain := from.IsString()
	return func(dst, src schema.Ref, _ *schema.Arena) error {
		if isPlain && from.Kind == schema.String {
			dst.SetText(src.Text())
		} else if formatted, err := new(text.Style).Append(nil, from, src); err != nil {
			return err
		} else {
			dst.SetText(schema.View(formatted))
		}
		if to.Precision > 0 && utf8.RuneCountInString(dst.Text()) > to.Precision {
			return fmt.Errorf("%s does not fit %s", text.Quote(schema.ViewBytes(dst.Text())), to)
		}
		return nil
	}
}

func integerOf(from, to *schema.Type) Func {
	return func(dst, src schema.Ref, _ *schema.Arena) error {
		n := from.Int(src)
		if from.Kind == schema.Uint {
			n = int64(from.Uint(src))
		}
		to.SetInt(dst, n)
		if n < 0 && from.Kind != to.Kind || !text.FitsBits(n, to) {
			return fmt.Errorf("%v does not fit a %s", from.Reflect(src), to)
		}
		return nil
	}
}
