package join

import (
	"math"
	"sync"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/shuffle"
)

// Parts is a build side, cut into consecutive parts that several cores can read at once.
type Parts struct {
	Count int
	// Each reads all parts, and Whole reads them in order. Both return when that is done.
	Each  func(read func(Part) error) error
	Whole func(read func(shuffle.Records) error) error
	shift shift
}

// shift is how many low bits of an integer key a table leaves out. Within a partition of dealt keys, the others tell each key apart.
type shift uint8

func (s shift) of(key int64) int64 { return key >> (s & 63) }

// Part is one of them, while it is read.
type Part struct {
	Number  int
	Records shuffle.Records
	// Spare returns memory of the reader's own, or nil. It may be called once.
	Spare func(size int) []byte
}

// OnePart is for a side that the caller reads alone.
func OnePart(records shuffle.Records) Parts {
	return Parts{
		Count: 1,
		Each:  func(read func(Part) error) error { return read(Part{Records: records}) },
		Whole: func(read func(shuffle.Records) error) error { return read(records) },
	}
}

// census is what the first pass over a build side finds.
type census struct {
	rows, longKeys int
	// values is the bytes of all, and longest those of one.
	values, longest int
	isInteger       bool
	// least and greatest are shifted.
	least, greatest int64
	shift           shift
	// parts has the census of each part of the side.
	parts []census
}

func survey(spec *Spec, parts Parts) (census, error) {
	none := census{isInteger: spec.Key.IsInteger(), least: math.MaxInt64, greatest: math.MinInt64, shift: parts.shift}
	all := none
	all.parts = make([]census, parts.Count)
	err := parts.Each(func(part Part) error {
		found := none // Beside another core's, it would share a cache line.
		err := part.Records(found.count)
		all.parts[part.Number] = found
		return err
	})
	for _, found := range all.parts {
		all.rows += found.rows
		all.longKeys += found.longKeys
		all.values += found.values
		all.longest = max(all.longest, found.longest)
		all.least, all.greatest = min(all.least, found.least), max(all.greatest, found.greatest)
	}
	return all, err
}

func (c *census) count(records []shuffle.Record) error {
	for i := range records {
		r := &records[i]
		if r.Value[0] != mayMatch {
			continue
		}
		c.rows++
		c.longKeys += hashtable.LongSize(r.Key)
		c.values += len(r.Value) - 1
		c.longest = max(c.longest, len(r.Value)-1)
		if c.isInteger {
			n := c.shift.of(codec.IntegerOf(r.Key))
			c.least, c.greatest = min(c.least, n), max(c.greatest, n)
		}
	}
	return nil
}

func (c *census) words() int { return int(uint64(c.greatest-c.least)/64 + 1) }

// isDense reports whether a bit for each integer takes no more room than hashing would, or fits a near cache.
// A bit turns away a stranger much faster than a slot does.
func (c *census) isDense() bool {
	const firstCache, secondCache = 4 << 10, 32 << 10
	spare := min(secondCache, firstCache+32*c.rows)
	return c.isInteger && c.rows > 0 && c.words() <= min(maxFilterWords, 4*c.rows+spare)
}

// isEven reports whether padding every value to the longest costs little more than their offsets would. It saves a cache
// miss for each match.
func (c *census) isEven() bool { return c.rows*c.longest <= c.values+8*c.rows }

// setBits gives each key its bit among words, counting from the least. A part sets those of its own range apart, if it has the memory.
func (c *census) setBits(parts Parts, words []uint64) error {
	clear(words)
	var mu sync.Mutex
	return parts.Each(func(part Part) error {
		found := &c.parts[part.Number]
		if found.rows == 0 {
			return nil
		}
		first, last := uint64(found.least-c.least)/64, uint64(found.greatest-c.least)/64
		shared, least := words[first:last+1], c.least+64*int64(first)
		var own []uint64
		if parts.Count > 1 {
			own = memory.As[uint64](part.Spare(8 * len(shared)))
		}
		if own == nil {
			mu.Lock()
			defer mu.Unlock()
			return c.setBitsFrom(least, part.Records, shared)
		}
		clear(own)
		err := c.setBitsFrom(least, part.Records, own)
		mu.Lock()
		defer mu.Unlock()
		for i, word := range own {
			shared[i] |= word
		}
		return err
	})
}

func (c *census) setBitsFrom(least int64, records shuffle.Records, words []uint64) error {
	return eachInteger(records, func(n int64, _ []byte) {
		at := uint64(c.shift.of(n) - least)
		words[at/64] |= 1 << (at % 64)
	})
}

func eachInteger(records shuffle.Records, visit func(n int64, value []byte)) error {
	return records(func(records []shuffle.Record) error {
		for i := range records {
			if r := &records[i]; r.Value[0] == mayMatch {
				visit(codec.IntegerOf(r.Key), r.Value[1:])
			}
		}
		return nil
	})
}
