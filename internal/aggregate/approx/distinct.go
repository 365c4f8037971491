// Package approx has the rules of the approximate accumulators. It stands apart so that only their users link its libraries.
package approx

import (
	"slices"

	"github.com/axiomhq/hyperloglog"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/schema"
)

// DistinctCount returns the rule that counts distinct inputs by HyperLogLog.
func DistinctCount(t *schema.Type) (aggregate.Rule, error) {
	return aggregate.Rule{
		Observe:   func(key []byte, _ schema.Ref) (uint64, error) { return xxh3.Hash(key), nil },
		NewSketch: func() aggregate.Sketch { return new(counter) },
	}, aggregate.CheckCount(t)
}

// counter keeps a few hashes as they are, and then counts them exactly.
type counter struct {
	hashes []uint64
	sketch *hyperloglog.Sketch
}

func (c *counter) Add(hashes []uint64) error {
	if c.sketch == nil && len(c.hashes)+len(hashes) <= maxHashes {
		c.hashes = append(c.hashes, hashes...)
		return nil
	}
	sketch := c.registers()
	for _, hash := range hashes {
		sketch.InsertHash(hash)
	}
	return nil
}

func (c *counter) registers() *hyperloglog.Sketch {
	if c.sketch == nil {
		c.sketch = hyperloglog.NewNoSparse()
		for _, hash := range c.hashes {
			c.sketch.InsertHash(hash)
		}
	}
	return c.sketch
}

func (c *counter) Encode() ([]byte, error) { return c.registers().MarshalBinary() }

func (c *counter) Merge(encoded []byte) error {
	other := hyperloglog.NewNoSparse()
	if err := other.UnmarshalBinary(encoded); err != nil {
		return err
	}
	return c.registers().Merge(other)
}

func (c *counter) Store(result schema.Ref) error {
	if c.sketch != nil {
		*schema.At[int64](result) = int64(c.sketch.Estimate())
		return nil
	}
	slices.Sort(c.hashes)
	*schema.At[int64](result) = int64(len(slices.Compact(c.hashes)))
	return nil
}

// maxHashes is less than a task gathers before it makes a sketch, so the result does not depend on which task has how many.
// Sorting that many is quicker than one estimate.
const maxHashes = aggregate.MaxWaiting - 1
