// Package aggregate computes what accumulators declare: totals a column at a time, sketches, and the candidates for a top n.
package aggregate

import (
	"fmt"
	"iter"
	"reflect"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// Accumulator says how some fields of a struct are computed over a group.
type Accumulator struct {
	Name   string
	Fields []string
	// Quantile is that of the accumulators that take one.
	Quantile float64
	// Input, if set, is what it looks at in place of a field's own value.
	Input *Input
	// Bind returns the rule for a field of a type.
	Bind func(t *schema.Type) (Rule, error)
}

func (a *Accumulator) String() string {
	if a == nil {
		return ""
	}
	return fmt.Sprintln(a.Name, a.Fields, a.Quantile)
}

// Input is a function of a row.
type Input struct {
	Row, Value reflect.Type
	// New returns the function for one task. Its result is valid until the next call.
	New func() func(row schema.Ref) schema.Ref
}

// InputOf returns the Input of a function.
func InputOf[V, T any](of func(row V) T) *Input {
	return &Input{reflect.TypeFor[V](), reflect.TypeFor[T](), func() func(schema.Ref) schema.Ref {
		value := new(T)
		return func(row schema.Ref) schema.Ref {
			*value = of(*schema.At[V](row))
			return schema.RefOf(value)
		}
	}}
}

// Rule computes one field: with a State, or else of its sorted inputs or a Sketch. It is given no NULL unless it SeesNull.
type Rule struct {
	// State is the type of what it keeps for a key. It is nil if the number of inputs is enough.
	State reflect.Type
	// IsSeeded is set if the state starts as the first input, and not as zero. Add is given that input too.
	IsSeeded, SeesNull bool
	// Add and Merge take in later inputs. They may be nil.
	Add   Kernel
	Merge func(state, next schema.Ref)
	// addsDecimals is set if Add is that of decimalRule.
	addsDecimals bool
	// Finish stores the result for a state that has taken in so many inputs. That may be none.
	Finish func(state schema.Ref, inputs int64, result schema.Ref) error

	// Choose is given the distinct inputs in order, as keys, with the rows of each and of all. It returns a copy of the result.
	Choose         func(total int64, inputs iter.Seq2[[]byte, int64]) (chosen []byte)
	CountsDistinct bool

	// Observe returns all that a sketch needs of an input, which is given as a key too.
	Observe   func(key []byte, value schema.Ref) (uint64, error)
	NewSketch func() Sketch
}

// IsSorted reports whether it needs each distinct input.
func (r *Rule) IsSorted() bool { return r.Choose != nil || r.CountsDistinct }

// Kernel takes the selected inputs into the states that lie at an offset in their totals.
type Kernel func(totals []schema.Ref, offset uintptr, inputs batch.Vector, rows []int32)

// Sketch sums up any number of observations in at most SketchSize bytes.
type Sketch interface {
	Add(observations []uint64) error
	Encode() ([]byte, error)
	Merge(encoded []byte) error
	Store(result schema.Ref) error
}

// SketchSize bounds the memory of a Sketch.
const SketchSize = 32 << 10
