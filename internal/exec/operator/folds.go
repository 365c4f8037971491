package operator

import (
	"reflect"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
)

// CopyTotal is the end of a fold whose totals are its results.
func CopyTotal[T any](total schema.Ref, out *T, _ *schema.Arena) error {
	*out = *schema.At[T](total)
	return nil
}

// Counting returns the fold that counts each key's rows, in an int64.
func Counting() *shuffle.Fold {
	count := reflect.TypeFor[int64]()
	add := func(totals []schema.Ref, _ batch.Vector, _ []int32) {
		for _, total := range totals {
			*schema.At[int64](total)++
		}
	}
	return &shuffle.Fold{Total: count, Add: add, Merge: codec.IntegerSum(count)}
}

// KeepingFirst returns the fold that keeps each key's first value.
func KeepingFirst() *shuffle.Fold {
	return &shuffle.Fold{Merge: func(_, _ schema.Ref) int { return 0 }, Seldom: true}
}

// Versioned is a value of KeepingLatest.
type Versioned[W, V any] struct {
	Version W
	Row     V
}

// KeepingLatest returns the fold that keeps the value with the greatest version, and of equal ones the last.
func KeepingLatest[W, V any]() (*shuffle.Fold, error) {
	order, err := schema.Compile(reflect.TypeFor[W]())
	merge := func(total, next schema.Ref) int {
		a, b := schema.At[Versioned[W, V]](total), schema.At[Versioned[W, V]](next)
		if order.Compare(schema.RefOf(&b.Version), schema.RefOf(&a.Version)) >= 0 {
			*a = *b
		}
		return 0
	}
	return &shuffle.Fold{Merge: merge, Seldom: true}, err
}

// CopyLatest is the end of that fold.
func CopyLatest[W, V any](total schema.Ref, out *V, _ *schema.Arena) error {
	*out = schema.At[Versioned[W, V]](total).Row
	return nil
}
