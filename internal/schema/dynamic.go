package schema

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"reflect"
	"strings"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/scalar"
)

// Value returns a copy of a record's value at r, as plain Go values: nil for NULL, []any for an
// array, map[string]any for a struct and for a map of strings, and map[any]any for another map.
func (t *Type) Value(r Ref) any {
	if t.IsNull(r) {
		return nil
	}
	switch t, r, _ = t.Deref(r); t.Kind {
	case Bytes:
		return bytes.Clone(*r.Bytes())
	case Slice:
		return lo.Times(t.Len(r), func(i int) any { return t.Elem.Value(t.Index(r, i)) })
	case Struct:
		return lo.Associate(t.Fields, func(f Field) (string, any) { return f.Name, f.Type.Value(r.Add(f.Offset)) })
	case Map:
		if t.Key.Kind == String {
			return lo.Associate(t.Entries(r), func(e Entry) (string, any) { return e.Key.Text(), t.Elem.Value(e.Value) })
		}
		return lo.Associate(t.Entries(r), func(e Entry) (any, any) { return t.Key.Value(e.Key), t.Elem.Value(e.Value) })
	}
	return t.Reflect(r).Interface()
}

// SetValue reverses Value. It takes slices and maps of any type.
func (t *Type) SetValue(r Ref, value any, arena *Arena) (err error) {
	if value == nil && t.AllowsNull() {
		t.Clear(r)
		return nil
	}
	switch given := value.(type) {
	case int:
		value = int64(given)
	case []byte:
		value = arena.Bytes(given)
	case scalar.Decimal:
		value, err = Big(given), given.Err()
	}
	t, r = t.Fill(r, arena)
	v := reflect.ValueOf(value)
	switch {
	case v.IsValid() && v.Type() == t.Go && t.Kind == String:
		r.SetText(v.String())
	case v.IsValid() && v.Type() == t.Go && t.IsScalar():
		t.Reflect(r).Set(v)
	case t.Kind == Slice && v.Kind() == reflect.Slice:
		t.Make(r, v.Len(), arena)
		for i := 0; i < v.Len() && err == nil; i++ {
			err = t.Elem.SetValue(t.Index(r, i), v.Index(i).Interface(), arena)
		}
	case t.Kind == Map && v.Kind() == reflect.Map:
		t.Make(r, v.Len(), arena)
		for it, e := v.MapRange(), t.NewEntry(); err == nil && it.Next(); t.Put(r, e) {
			err = cmp.Or(t.Key.SetValue(e.Key, it.Key().Interface(), arena), t.Elem.SetValue(e.Value, it.Value().Interface(), arena))
		}
	case t.Kind == Struct && v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		for it := v.MapRange(); err == nil && it.Next(); {
			f, ok := lo.Find(t.Fields, func(f Field) bool { return strings.EqualFold(f.Name, it.Key().String()) })
			if !ok {
				return fmt.Errorf("%s has no field %q", t, it.Key())
			}
			err = f.Type.SetValue(r.Add(f.Offset), it.Value().Interface(), arena)
		}
	default:
		return fmt.Errorf("%s cannot hold a %T", t, value)
	}
	return err
}

// Big returns d, which is not overflowed, as shopspring's.
func Big(d scalar.Decimal) decimal.Decimal {
	high, low := d.Digits()
	if high == int64(low)>>63 {
		return decimal.New(int64(low), -int32(d.Scale()))
	}
	digits := big.NewInt(high)
	return decimal.NewFromBigInt(digits.Add(digits.Lsh(digits, 64), new(big.Int).SetUint64(low)), -int32(d.Scale()))
}

// Short is Small for the usual decimals, which it takes without allocating and at their own scale.
func Short(d decimal.Decimal) (scalar.Decimal, bool) {
	if d.Exponent() > 0 || d.Exponent() < -scalar.MaxDigits || d.NumDigits() > 18 {
		return scalar.Decimal{}, false
	}
	return scalar.NewDecimal(d.CoefficientInt64(), -int(d.Exponent())), true
}

// Small reverses Big. The result is overflowed if d does not fit.
func Small(d decimal.Decimal) scalar.Decimal {
	if short, ok := Short(d); ok {
		return short
	}
	small, err := scalar.ParseDecimal(fmt.Sprint(d.Coefficient(), "e", d.Exponent()))
	if err != nil {
		return scalar.NewDecimal(0, -1)
	}
	return small
}
