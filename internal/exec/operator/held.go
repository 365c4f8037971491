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
	pairs  []pair[K, V]
	places *[maxHeld]int64
	// limit is 0 while pairs pass straight on. bytes counts those of the strings, which lie at texts in each pair.
	count, limit, bytes int
	texts               []uintptr
	isPrepared          bool
	out                 batch.Batch
}

type pair[K, V any] struct {
	key   K
	value V
}

const maxHeld = 256

func (c *Context[K, V]) hold(rows int) {
	const worthHolding = 16
	if rows < worthHolding || !c.step.Enter() {
		return
	}
	if !c.isPrepared {
		c.prepare()
	}
	c.limit = len(c.pairs)
	c.step.Leave()
}

func (c *Context[K, V]) prepare() {
	t := reflect.TypeFor[pair[K, V]]()
	texts, isPlain := schema.TextOffsets(t)
	_, takesBatches := c.step.Next.(task.BatchConsumer)
	c.isPrepared = true
	if isPlain && takesBatches && !c.step.Task.KeepsTurns {
		c.pairs, c.places, c.texts = make([]pair[K, V], min(maxHeld, batch.Capacity(t.Size()))), new([maxHeld]int64), texts
		pairs := batch.VectorOf(c.pairs)
		c.out = batch.Batch{Keys: pairs, Values: pairs.Field(t.Field(1).Offset), Places: c.places[:]}
	}
}

func (c *Context[K, V]) release() {
	if c.limit == 0 {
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
		clear(c.pairs)
	}
	step.Task.Place = place
	return err
}
