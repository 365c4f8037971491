package aggregate

import (
	"errors"
	"fmt"
	"math/bits"
	"reflect"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

var errOverflow = errors.New("overflow")

// wideSum is an integer of 128 bits, which no sum of 64-bit ones overflows. So only the total has to fit its field.
type wideSum struct{ Low, High int64 }

func (s *wideSum) add(low, high int64) {
	sum, carry := bits.Add64(uint64(s.Low), uint64(low), 0)
	s.Low, s.High = int64(sum), s.High+high+int64(carry)
}

// decimalSum notes an overflow, since an overflowed decimal cannot be shuffled.
type decimalSum struct {
	Sum        scalar.Decimal
	Overflowed bool
}

func (s *decimalSum) add(d *scalar.Decimal) {
	if s.Sum = s.Sum.Add(*d); s.Sum.Scale() < 0 {
		*s = decimalSum{Overflowed: true}
	}
}

// addAlike adds the inputs until one has another scale than its total, or the sum is near overflowing. It returns how many it has added.
func addAlike(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) int {
	totals = totals[:len(rows)]
	for i, row := range rows {
		total, input := schema.AtOffset[schema.DecimalWords](totals[i], offset), batch.At[schema.DecimalWords](inputs, row)
		low, carry := bits.Add64(total.Low, input.Low, 0)
		high, _ := bits.Add64(uint64(total.High), uint64(input.High), carry)
		if total.Scale != input.Scale && (*total != schema.DecimalWords{} || input.Scale < 0) || int64(high+1<<62) < 0 {
			return i
		}
		total.Low, total.High, total.Scale = low, int64(high), input.Scale
	}
	return len(rows)
}

// decimalField has the offsets of a decimalSum in a total, and of its input in a row.
type decimalField struct{ state, input uintptr }

// addDecimals is the decimal rule's Add for several fields, a row at a time. One field's additions to a total wait for each other,
// so with few groups this is much faster.
func addDecimals(fields []decimalField, totals []schema.Ref, values batch.Vector, rows []int32) {
	totals = totals[:len(rows)]
	for i, row := range rows {
		total, value := totals[i], values.At(row)
		if rest := addAlikeFields(fields, total, value); len(rest) > 0 {
			for _, f := range rest {
				schema.At[decimalSum](total.Add(f.state)).add(value.Add(f.input).Decimal())
			}
		}
	}
}

// addAlikeFields returns the fields from the first that addAlike would stop at.
func addAlikeFields(fields []decimalField, totals, inputs schema.Ref) []decimalField {
	for i, f := range fields {
		total, input := schema.AtOffset[schema.DecimalWords](totals, f.state), schema.AtOffset[schema.DecimalWords](inputs, f.input)
		low, carry := bits.Add64(total.Low, input.Low, 0)
		high, _ := bits.Add64(uint64(total.High), uint64(input.High), carry)
		if total.Scale != input.Scale || int64(high+1<<62) < 0 {
			return fields[i:]
		}
		total.Low, total.High = low, int64(high)
	}
	return nil
}

// Sum returns the rule that adds numbers of a type, which is not NULL.
func Sum(t *schema.Type) (Rule, error) {
	switch {
	case !t.IsNumber() || t.Logical == schema.Date:
		return Rule{}, fmt.Errorf("%s cannot be added", t)
	case t.Kind == schema.Decimal:
		return decimalRule(), nil
	case t.Kind == schema.BigDecimal:
		add := func(sum, next schema.Ref) { *sum.BigDecimal() = sum.BigDecimal().Add(*next.BigDecimal()) }
		return Rule{State: t.Go, Add: eachInput(add), Merge: add, Finish: copyState(t)}, nil
	case t.Kind == schema.Float:
		return floatRule(t), nil
	case t.Size != 8:
		return Rule{}, fmt.Errorf("a sum would soon overflow %s: use 64 bits", t)
	}
	return integerRule(lo.Ternary[int64](t.Kind == schema.Int, -1, 0)), nil
}

// integerRule takes -1 for signed integers, and 0 for the others.
func integerRule(signed int64) Rule {
	return Rule{
		State: reflect.TypeFor[wideSum](),
		Add: func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) {
			for i, row := range rows {
				n := *batch.At[int64](inputs, row)
				schema.At[wideSum](totals[i].Add(offset)).add(n, n>>63&signed)
			}
		},
		Merge: func(state, next schema.Ref) {
			schema.At[wideSum](state).add(schema.At[wideSum](next).Low, schema.At[wideSum](next).High)
		},
		Finish: func(state schema.Ref, _ int64, result schema.Ref) error {
			sum := schema.At[wideSum](state)
			*schema.At[int64](result) = sum.Low
			return lo.Ternary(sum.High == sum.Low>>63&signed, nil, errOverflow)
		},
	}
}

// floatRule adds in 64 bits, whatever the type's own.
func floatRule(t *schema.Type) Rule {
	return Rule{
		State: reflect.TypeFor[float64](),
		Add: func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) {
			for i, row := range rows {
				*schema.At[float64](totals[i].Add(offset)) += t.Float(inputs.At(row))
			}
		},
		Merge: func(state, next schema.Ref) { *schema.At[float64](state) += *schema.At[float64](next) },
		Finish: func(state schema.Ref, _ int64, result schema.Ref) error {
			t.SetFloat(result, *schema.At[float64](state))
			return nil
		},
	}
}

func decimalRule() Rule {
	return Rule{
		State: reflect.TypeFor[decimalSum](), addsDecimals: true,
		Add: func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) {
			for i := addAlike(totals, offset, inputs, rows); i < len(rows); i += addAlike(totals[i:], offset, inputs, rows[i:]) {
				schema.At[decimalSum](totals[i].Add(offset)).add(inputs.At(rows[i]).Decimal())
				i++
			}
		},
		Merge: func(state, next schema.Ref) {
			sum, more := schema.At[decimalSum](state), schema.At[decimalSum](next)
			sum.add(&more.Sum)
			sum.Overflowed = sum.Overflowed || more.Overflowed
		},
		Finish: func(state schema.Ref, _ int64, result schema.Ref) error {
			sum := schema.At[decimalSum](state)
			*result.Decimal() = sum.Sum
			return lo.Ternary(sum.Overflowed, errOverflow, nil)
		},
	}
}

// Mean returns the rule that averages numbers of a type, which is not NULL.
func Mean(t *schema.Type) (Rule, error) {
	const defaultScale = 6
	if t.Kind != schema.Float && t.Kind != schema.Decimal {
		return Rule{}, fmt.Errorf("a mean needs a float or a scalar.Decimal, not %s", t)
	}
	rule, err := Sum(t)
	finishSum := rule.Finish
	rule.Finish = func(state schema.Ref, inputs int64, result schema.Ref) error {
		if t.Kind == schema.Float {
			t.SetFloat(result, *schema.At[float64](state)/float64(max(1, inputs)))
			return nil
		}
		err := finishSum(state, inputs, result)
		*result.Decimal() = result.Decimal().Div(scalar.NewDecimal(max(1, inputs), 0), lo.Ternary(t.Precision > 0, t.Scale, defaultScale))
		return err
	}
	return rule, err
}
