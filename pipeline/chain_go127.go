//go:build go1.27

package pipeline

import "github.com/mr2/mr2/stage"

// AddMapper is [AddMapper] as a link of one chain.
func (b Builder[K, V]) AddMapper[OutK, OutV any](newMapper func() stage.Mapper[K, V, OutK, OutV]) Builder[OutK, OutV] {
	return AddMapper(b, newMapper)
}

// AddReducer is [AddReducer] as a link of one chain.
func (b Builder[K, V]) AddReducer[OutK, OutV any](newReducer func() stage.Reducer[K, V, OutK, OutV]) Builder[OutK, OutV] {
	return AddReducer(b, newReducer)
}
