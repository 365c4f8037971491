package task

import (
	"context"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// Consumer takes pairs. They are valid only during the call.
type Consumer interface {
	Accept(key, value schema.Ref) error
}

// BatchConsumer is a Consumer that gains from taking many pairs at once.
type BatchConsumer interface {
	Consumer
	// AcceptBatch is given at least one row.
	AcceptBatch(b *batch.Batch) error
}

// Deliver gives a batch to any consumer.
func (t *Task) Deliver(to Consumer, b *batch.Batch) error {
	if whole, ok := to.(BatchConsumer); ok {
		return whole.AcceptBatch(b)
	}
	return t.DeliverEach(to, b)
}

// DeliverEach gives a consumer one pair at a time.
func (t *Task) DeliverEach(to Consumer, b *batch.Batch) error {
	for _, row := range b.Rows {
		if !Visit[any](t, b.Places[row]) {
			return t.err
		}
		if err := to.Accept(b.Keys.At(row), b.Values.At(row)); err != nil {
			return err
		}
	}
	return nil
}

// ConsumerFunc is a function as a Consumer.
type ConsumerFunc func(key, value schema.Ref) error

// Accept implements Consumer.
func (f ConsumerFunc) Accept(key, value schema.Ref) error { return f(key, value) }

// Until returns a consumer that passes pairs on until ctx ends.
func Until(ctx context.Context, next Consumer) Consumer {
	return ConsumerFunc(func(key, value schema.Ref) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return next.Accept(key, value)
	})
}
