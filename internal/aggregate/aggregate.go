// Package aggregate is the contract between op.Aggregate and its accumulators.
package aggregate

import (
	"fmt"
	"iter"
	"reflect"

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

// Rule computes one field. It has Merge and Finish, which may be nil, or else one of the other two, which see no NULL.
type Rule struct {
	Merge  func(total, next schema.Ref)
	Finish func(total schema.Ref, rows int64)
	// Sorted is given the distinct inputs in order, as keys, with the rows of each. It stores its result, or returns the input that is.
	// It is told the sum of those rows only if it NeedsTotal.
	Sorted     func(total int64, inputs iter.Seq2[string, int64], result schema.Ref) (chosen string)
	NeedsTotal bool
	NewSketch  func() Sketch
}

// Sketch sums up any number of inputs in at most SketchSize bytes.
type Sketch interface {
	// Add takes an input, which is given both ways.
	Add(key []byte, value schema.Ref) error
	Encode() ([]byte, error)
	Merge(encoded []byte) error
	Store(result schema.Ref) error
}

// SketchSize bounds the memory of a Sketch.
const SketchSize = 32 << 10

// CheckCount returns an error unless t can hold any count.
func CheckCount(t *schema.Type) error {
	if t.Fast != schema.FastInt64 {
		return fmt.Errorf("a count needs an int64, not %s", t)
	}
	return nil
}

// CheckQuantile returns an error unless q is one.
func CheckQuantile(q float64) error {
	if !(q >= 0 && q <= 1) {
		return fmt.Errorf("the quantile %v is not between 0 and 1", q)
	}
	return nil
}
