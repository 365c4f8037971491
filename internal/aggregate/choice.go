package aggregate

import (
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
	if t.Kind != schema.Int || t.Size != 8 {
		return rule
	}
	flip := lo.Ternary[int64](sign < 0, 0, -1) // The greatest is the least of the complements.
	rule.Add = func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32) {
		for i, row := range rows {
			state := schema.At[int64](totals[i].Add(offset))
			*state = min(*state^flip, *batch.At[int64](inputs, row)^flip) ^ flip
		}
	}
	return rule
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
