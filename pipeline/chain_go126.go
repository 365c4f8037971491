//go:build !go1.27

package pipeline

import "github.com/mr2/mr2/stage"

// AddMapper is [AddMapper] for a mapper that keeps the types. From Go 1.27 on it takes any.
func (b Builder[K, V]) AddMapper(newMapper func() stage.Mapper[K, V, K, V]) Builder[K, V] {
	return AddMapper(b, newMapper)
}

// AddReducer is [AddReducer] for a reducer that keeps the types. From Go 1.27 on it takes any.
func (b Builder[K, V]) AddReducer(newReducer func() stage.Reducer[K, V, K, V]) Builder[K, V] {
	return AddReducer(b, newReducer)
}
