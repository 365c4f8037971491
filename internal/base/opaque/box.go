// Package opaque lets a public type carry an internal value that every package
// of this module can reach and no importer can.
//
// A public package declares `type Sink opaque.Box[*task.Sink]`. The defined
// type inherits no methods, and only this module can name Box to convert back.
package opaque

// Box holds one value out of importers' reach.
type Box[T any] struct{ value T }

// Wrap boxes value.
func Wrap[T any](value T) Box[T] { return Box[T]{value} }

// Boxed is any type that is defined as a Box of T.
type Boxed[T any] interface{ ~struct{ value T } }

// Open returns the value inside.
func Open[T any, B Boxed[T]](box B) T { return Box[T](box).value }
