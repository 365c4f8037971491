package operator

import (
	"reflect"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Holder is a context that can make batches of what its stage emits for one batch of input.
type Holder interface {
	Running
	// hold is told how many rows the input has.
	hold(rows int)
	// release sends what is held. It must be called while the input's places still hold.
	release()
}

// held is the pairs that wait in a Context. They refer to nothing that their stage could change afterwards.
type held[K, V any] struct {
	keys   []K
	values []V
	places []int64
	// limit is 0 while pairs pass straight on. bytes counts those of the strings, which lie at keyTexts and valueTexts.
	count, limit, bytes  int
	keyTexts, valueTexts []uintptr
	isPrepared           bool
	out                  batch.Batch
}

func (c *Context[K, V]) hold(rows int) {
	const worthHolding = 16
	if rows < worthHolding || !c.step.Enter() {
		return
	}
	if !c.isPrepared {
		c.prepare()
	}
	c.limit = len(c.places)
	c.step.Leave()
}

func (c *Context[K, V]) prepare() {
	const most = 256
	key, value := reflect.TypeFor[K](), reflect.TypeFor[V]()
	keyTexts, isKeyPlain := schema.TextOffsets(key)
	valueTexts, isValuePlain := schema.TextOffsets(value)
	_, takesBatches := c.step.Next.(task.BatchConsumer)
	c.isPrepared = true
	if isKeyPlain && isValuePlain && takesBatches && !c.step.Task.KeepsTurns {
		n := min(most, batch.Capacity(key.Size()+value.Size()))
		c.keys, c.values, c.places, c.keyTexts, c.valueTexts = make([]K, n), make([]V, n), make([]int64, n), keyTexts, valueTexts
		c.out = batch.Batch{Keys: batch.VectorOf(c.keys), Values: batch.VectorOf(c.values), Places: c.places}
	}
}

func (c *Context[K, V]) release() {
	if len(c.places) == 0 {
		return
	} else if !c.step.Enter() {
		_ = c.step.Fail(c.step.Collide()) // It sticks to the task.
		return
	}
	_ = c.sendHeld() // So does this.
	c.limit = 0
	c.step.Leave()
}

func (c *Context[K, V]) sendHeld() error {
	step, place := c.step, c.step.Task.Place
	step.RecordsOut -= int64(c.count) // They were counted as they came.
	c.out.Rows = batch.Range(0, c.count)
	isLarge := c.bytes > 2*batch.Bytes
	c.count, c.bytes = 0, 0
	err := step.SendBatch(&c.out)
	if isLarge { // A large value must not linger.
		clear(c.keys)
		clear(c.values)
	}
	step.Task.Place = place
	return err
}
