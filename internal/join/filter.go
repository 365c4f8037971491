package join

import (
	"math/bits"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/shuffle"
)

const (
	// maxFilterWords keeps a filter within the last cache.
	maxFilterWords = 1 << 20
	// With keysPerWord, about one stranger in fifty passes. With twice as many, too many would.
	keysPerWord = 6
)

// Filter tells most keys that a side has not. It is plain data, and its size does not depend on the budget.
type Filter struct {
	Words []uint64
	// An exact one has a bit for each integer from Least on. Any other is a Bloom filter, with four bits of one word for a key.
	IsExact bool
	Least   int64
}

// NewFilter returns nil if there are too many keys.
func NewFilter(spec *Spec, parts Parts) (*Filter, error) {
	found, err := survey(spec, parts)
	if err != nil {
		return nil, err
	}
	f := &Filter{IsExact: found.isDense(), Least: found.least}
	switch {
	case f.IsExact:
		f.Words = make([]uint64, found.words())
		return f, found.setBits(parts, f.Words)
	case found.rows > 2*keysPerWord*maxFilterWords:
		return nil, nil
	}
	f.Words = make([]uint64, min(maxFilterWords, 1+found.rows/keysPerWord))
	return f, parts.Whole(f.addAll)
}

func (f *Filter) addAll(records shuffle.Records) error {
	s := new(scratch)
	return records(func(records []shuffle.Record) error {
		s.setKeys(records)
		f.add(&s.keys)
		return nil
	})
}

// Size returns the filter's bytes.
func (f *Filter) Size() int64 { return 8 * int64(len(lo.FromPtr(f).Words)) }

func (f *Filter) bitsOf(hash uint64) (word uint32, mask uint64) {
	at, _ := bits.Mul64(hash, uint64(len(f.Words)))
	return uint32(at), 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f *Filter) add(keys *hashtable.Keys) {
	for i := range keys.Len() {
		word, mask := f.bitsOf(keys.Hash(i))
		f.Words[word] |= mask
	}
}

func (f *Filter) mayHave(keys *hashtable.Keys, i int) bool {
	word, mask := f.bitsOf(keys.Hash(i))
	return f.Words[word]&mask == mask
}

// keep returns the rows whose keys may be the side's.
func (f *Filter) keep(encoding *codec.Key, keys batch.Vector, rows []int32, s *scratch) []int32 {
	if f.IsExact {
		return s.hits[:s.findInBits(encoding, keys, rows, f.Words, f.Least, 0)]
	}
	s.keys.Set(encoding, keys, rows)
	offsets, masks := s.offsets[:len(rows)], s.integers[:len(rows)]
	for i := range rows {
		word, mask := f.bitsOf(s.keys.Hash(i))
		offsets[i], masks[i] = 8*word, int64(mask)
	}
	words, n := memory.SpanOfWords(f.Words), 0
	memory.Prefetch(words, &s.offsets[0], 4, len(rows), 0)
	for i, row := range rows {
		s.hits[n] = row
		n += batch.Count(uint64(masks[i])&^*words.Aligned(int(offsets[i])) == 0)
	}
	return s.hits[:n]
}
