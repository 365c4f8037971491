package task

import (
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// The functions here let code that knows its Go types exchange pairs with the engine, without handling addresses.

// Send passes a pair on from a step.
func Send[K, V any](step *Step, key *K, value *V) error {
	return step.Send(schema.RefOf(key), schema.RefOf(value))
}

// SendValue is Send for a pair whose key has no columns.
func SendValue[V any](step *Step, value *V) error {
	return step.Send(schema.RefOf(value), schema.RefOf(value))
}

// GiveValue gives a consumer a pair whose key has no columns.
func GiveValue[V any](to Consumer, value *V) error {
	return to.Accept(schema.RefOf(value), schema.RefOf(value))
}

// ConsumerOf returns the consumer of pairs that the plan has found to be of K and V.
func ConsumerOf[K, V any](accept func(key *K, value *V) error) Consumer {
	return typedConsumer[K, V](accept)
}

type typedConsumer[K, V any] func(key *K, value *V) error

func (c typedConsumer[K, V]) Accept(key, value schema.Ref) error {
	return c(schema.At[K](key), schema.At[V](value))
}

// ValueConsumerOf is ConsumerOf for one that ignores the keys.
func ValueConsumerOf[V any](accept func(value *V) error) Consumer { return valueConsumer[V](accept) }

type valueConsumer[V any] func(value *V) error

func (c valueConsumer[V]) Accept(_, value schema.Ref) error { return c(schema.At[V](value)) }

// Encoding returns the consumer that passes on each pair in the format of values, valid during the call. A nil key is left out.
func Encoding(key, value *schema.Shape, take func(encoded []byte) error) Consumer {
	var encoded []byte
	return ConsumerFunc(func(k, v schema.Ref) error {
		if value.Schema != nil && !value.Owns(v) {
			if err := value.CheckRow(v); err != nil {
				return err
			}
		}
		encoded = encoded[:0]
		if key != nil {
			encoded = codec.AppendValue(key, encoded, k)
		}
		encoded = codec.AppendValue(value, encoded, v)
		return take(encoded)
	})
}

// Decoding returns what sends on each value that Encoding made, under its position. Those count from first.
func (s *Step) Decoding(value *schema.Shape, first int64) func(encoded []byte) error {
	row, position := schema.New(value.Go), first-1
	return func(encoded []byte) error {
		position++
		codec.DecodeValue(value, encoded, row, &s.Task.Arena)
		return s.Send(schema.RefOf(&position), row)
	}
}
