package aggregate

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// eachInput makes a kernel of a function of one state and one input.
func eachInput(add func(state, input schema.Ref)) Kernel {
	return func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) {
		for i, row := range rows {
			add(totals[i].Add(offset), inputs.At(row))
		}
	}
}

func copyState(t *schema.Type) func(state schema.Ref, _ int64, result schema.Ref) error {
	return func(state schema.Ref, _ int64, result schema.Ref) error {
		t.Copy(result, state)
		return nil
	}
}

// choosing returns the rule that keeps one of the inputs: the first, unless replace puts a later one in its place.
func choosing(t *schema.Type, replace func(state, input schema.Ref)) Rule {
	rule := Rule{State: t.Go, IsSeeded: true, Merge: replace, Finish: copyState(t)}
	if replace != nil {
		rule.Add = eachInput(replace)
	}
	return rule
}

// Extreme returns the rule that keeps the least input for a sign of -1, and the greatest for 1.
func Extreme(t *schema.Type, sign int) Rule {
	rule := choosing(t, func(state, input schema.Ref) {
		if t.Compare(input, state) == sign {
			t.Copy(state, input)
		}
	})
	switch {
	case t.Kind == schema.Int && t.Size == 8:
		rule.Add, rule.Merge = extremeInteger[int64](sign)
	case t.Kind == schema.Int && t.Size == 4: // A date is one.
		rule.Add, rule.Merge = extremeInteger[int32](sign)
	case t.Kind == schema.Float && t.Size == 8:
		rule.Add = extremeFloat(sign)
	case t.Kind == schema.Time:
		rule.Add = extremeTime(sign)
	}
	return rule
}

func extremeInteger[T int32 | int64](sign int) (_ Kernel, merge func(state, next schema.Ref)) {
	flip := lo.Ternary[T](sign < 0, 0, -1) // The greatest is the least of the complements.
	add := func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) {
		for i, row := range rows {
			state := schema.AtOffset[T](totals[i], offset)
			*state = min(*state^flip, *batch.At[T](inputs, row)^flip) ^ flip
		}
	}
	return add, func(state, next schema.Ref) {
		*schema.At[T](state) = min(*schema.At[T](state)^flip, *schema.At[T](next)^flip) ^ flip
	}
}

func extremeFloat(sign int) Kernel {
	return func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) {
		for i, row := range rows {
			state, input := schema.AtOffset[float64](totals[i], offset), *batch.At[float64](inputs, row)
			if cmp.Compare(-*state, -input) == sign { // NaN is the greatest.
				*state = input
			}
		}
	}
}

func extremeTime(sign int) Kernel {
	return func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) {
		for i, row := range rows {
			if state, input := totals[i].Add(offset).Time(), inputs.At(row).Time(); input.Compare(*state) == sign {
				*state = *input
			}
		}
	}
}

// First returns the rule that keeps the first input, even if it is NULL.
func First(t *schema.Type) (Rule, error) { return byPlace(t, nil), nil }

// Last returns the rule that keeps the last input, even if it is NULL.
func Last(t *schema.Type) (Rule, error) { return byPlace(t, t.Copy), nil }

func byPlace(t *schema.Type, replace func(state, input schema.Ref)) Rule {
	rule := choosing(t, replace)
	rule.SeesNull = true
	return rule
}
