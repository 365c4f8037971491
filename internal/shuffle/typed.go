package shuffle

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// DecodeKey is Groups.DecodeKey for a key of a known type.
func DecodeKey[K any](g *Groups, key *K) { g.DecodeKey(schema.RefTo(g.Key.Shape, key)) }

// NextValue is Groups.NextValue for a value of a known type, in a shuffle that has no Fold.
func NextValue[V any](g *Groups, value *V) bool {
	return g.NextValue(schema.RefTo(g.Values[0], value), schema.Ref{})
}

// Merging returns the Fold of a user's function.
//
//go:noinline
func Merging[V any](merge func(a, b V) V) *Fold { // If this were inlined, nothing would be inlined into its closure.
	return &Fold{
		Merge: func(total, next schema.Ref) int {
			*schema.At[V](total) = merge(*schema.At[V](total), *schema.At[V](next))
			return 0
		},
		mergeAll: func(totals []schema.Ref, isNew []bool, values batch.Vector, rows []int32) {
			for i, row := range rows {
				total := schema.At[V](totals[i])
				if isNew[i] {
					*total = *batch.At[V](values, row)
				} else {
					*total = merge(*total, *batch.At[V](values, row))
				}
			}
		},
	}
}

// PartitionBy returns a user's function as a Spec's Custom.
func PartitionBy[K, V any](partition func(key K, value V, tasks int) int) func(key, value schema.Ref, tasks int) int {
	return func(key, value schema.Ref, tasks int) int {
		return partition(*schema.At[K](key), *schema.At[V](value), tasks)
	}
}
