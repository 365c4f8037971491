package codec

import (
	"reflect"

	"github.com/mr2/mr2/internal/schema"
)

// AppendKey is Key.Append for a key of a known type.
func AppendKey[K any](k *Key, dst []byte, key *K) []byte {
	return k.Append(dst, schema.RefTo(k.Shape, key))
}

// DecodeKey is Key.Decode for a key of a known type.
func DecodeKey[K any](k *Key, src []byte, key *K, arena *schema.Arena) {
	k.Decode(src, schema.RefTo(k.Shape, key), arena)
}

// Append is AppendValue for a value of a known type.
func Append[V any](s *schema.Shape, dst []byte, value *V) []byte {
	return AppendValue(s, dst, schema.RefTo(s, value))
}

// Decode is DecodeValue for a value of a known type.
func Decode[V any](s *schema.Shape, src []byte, value *V, arena *schema.Arena) []byte {
	return DecodeValue(s, src, schema.RefTo(s, value), arena)
}

// MeasureOf is NewMeasure for values of a known type.
func MeasureOf[T any]() func(value *T) int {
	measure := NewMeasure(reflect.TypeFor[T]())
	return func(value *T) int { return measure(schema.RefOf(value)) }
}

// Describe returns an encoded key as text for people.
func (k *Key) Describe(encoded []byte) string {
	key := schema.New(k.Shape.Go)
	k.Decode(encoded, key, new(schema.Arena))
	return k.Shape.Describe(key)
}
