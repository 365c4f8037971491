package dataset

import "github.com/mr2/mr2/internal/schema"

// BasesOf returns those of a pair that has only its first side.
func BasesOf[T any](shape *schema.Shape, row *T) *Bases {
	return &Bases{shape.Base(schema.RefTo(shape, row))}
}

// LevelOf returns the level whose values a user's function computes, of pairs that are known to have its types.
func LevelOf[K, V any](name string, valueOf func(key K, value V) string) Level {
	return Level{Name: name, Append: func(dst []byte, key, value schema.Ref, _ *Bases) ([]byte, bool, error) {
		return append(dst, valueOf(*schema.At[K](key), *schema.At[V](value))...), true, nil
	}}
}
