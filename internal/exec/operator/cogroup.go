package operator

import (
	"errors"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// CoGroup is one key's values from each of several inputs. Those of the last stream, and the others are held, on disk if need be.
type CoGroup struct {
	step   *task.Step
	groups *shuffle.Groups
	held   []*shuffle.Held
	// next is the last input's first value, if it has any.
	next   []byte
	ranged bool
}

// CoGroups calls visit for each key. It takes a share for each input but the last.
func CoGroups[K any](step *task.Step, groups *shuffle.Groups, visit func(key K, g *CoGroup)) error {
	g := &CoGroup{step: step, groups: groups}
	g.held = lo.Times(len(groups.Values)-1, func(int) *shuffle.Held { return shuffle.NewHeld(step) })
	key := new(K)
	for groups.NextGroup() {
		groups.DecodeKey(schema.RefOf(key))
		for _, h := range g.held {
			h.Reset()
		}
		for g.next, _ = groups.Next(); g.next != nil && int(g.next[0]) < len(g.held); g.next, _ = groups.Next() {
			if err := g.held[g.next[0]].Add(g.next[1:]); err != nil {
				return step.Fail(err)
			}
		}
		g.ranged = false
		visit(*key, g)
	}
	return groups.Err()
}

// Has reports whether an input has values for the key.
func (g *CoGroup) Has(input int) bool {
	if input < len(g.held) {
		return g.held[input].Len() > 0
	}
	return g.next != nil
}

var errEnough = errors.New("no more values are wanted")

// EachValue decodes an input's values into slot, and calls yield for each until that reports false.
func EachValue[V any](g *CoGroup, input int, slot *V, yield func(V) bool) {
	g.each(input, schema.RefOf(slot), func() bool { return yield(*slot) })
}

func (g *CoGroup) each(input int, slot schema.Ref, yield func() bool) {
	t, shape := g.step.Task, g.groups.Values[input]
	switch {
	case t.Poll() != nil:
	case input < len(g.held):
		if err := g.held[input].Each(func(value []byte) error {
			codec.DecodeValue(shape, value, slot, &t.Arena)
			if !yield() || t.Poll() != nil {
				return errEnough
			}
			return nil
		}); !errors.Is(err, errEnough) {
			_ = g.step.Fail(err) // It sticks to the task.
		}
	case g.ranged:
		_ = g.step.Fail(errSecondPass)
	default:
		g.ranged = true
		for value := g.next; value != nil; value, _ = g.groups.Next() {
			codec.DecodeValue(shape, value[1:], slot, &t.Arena)
			if !yield() {
				return
			}
		}
	}
}
