package task

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
)

// HotKey is a key that about Rows of so many rows have. It errs low.
type HotKey struct {
	Hash     uint64
	Rows, Of int64
	// Encoded is the whole key of one such row. It is empty for a long or a rare one.
	Encoded string
}

func (h *HotKey) add(other HotKey) {
	all := h.Of + other.Of
	switch {
	case h.Hash == other.Hash:
		h.Rows, h.Of, h.Encoded = h.Rows+other.Rows, all, max(h.Encoded, other.Encoded)
	case h.Rows < other.Rows:
		*h = other
		h.Of = all
	default:
		h.Of = all
	}
}

// KeyTally finds a step's HotKey from a sample of keys, by the algorithm of Misra and Gries.
type KeyTally struct {
	step *Step
	// Wait is how many rows come before the next that is sampled. The caller counts it down.
	Wait int
	// gap is how many rows that one stands for.
	gap, samples int64
	candidates   [8]candidate
	encoded      []byte
}

// candidate has been seen in rows since it came. It goes when strangers have used up its credit.
type candidate struct {
	hash         uint64
	rows, credit int64
}

// NewKeyTally returns a tally that reports in the step's figures.
func NewKeyTally(step *Step) *KeyTally { return &KeyTally{step: step, gap: 1} }

// Add takes a sampled row's encoded key, and the start of it that decides its group.
func (k *KeyTally) Add(key, group []byte) {
	const maxEncoded, rare, maxMeanGap = 200, 8, 256
	hot := &k.step.Hot
	hot.Of += k.gap
	if c := k.count(xxh3.Hash(group)); c != nil && len(group) > 0 && c.rows > hot.Rows {
		if c.hash != hot.Hash {
			hot.Encoded = ""
		}
		hot.Hash, hot.Rows = c.hash, c.rows
		if hot.Encoded == "" && len(key) <= maxEncoded && c.rows > k.gap && rare*c.rows > hot.Of {
			hot.Encoded = string(key)
		}
	}
	// Gaps grow, so that a few rows all count and many cost little. They vary, so that no period in the data is mistaken for skew.
	k.samples++
	spread := min(2*maxMeanGap, 1+hot.Of/128)
	random, _ := bits.Mul64(uint64(k.samples*k.samples)*0x9E3779B97F4A7C15, uint64(spread))
	k.gap = 1 + int64(random)
	k.Wait += int(k.gap)
}

// AddBatch counts some rows down, for keys that are their own groups.
func (k *KeyTally) AddBatch(encoding *codec.Key, keys batch.Vector, rows []int32) {
	for k.Wait < len(rows) {
		k.encoded = encoding.Append(k.encoded[:0], keys.At(rows[k.Wait]))
		k.Add(k.encoded, k.encoded)
	}
	k.Wait -= len(rows)
}

func (k *KeyTally) count(hash uint64) *candidate {
	var found *candidate
	for i := range k.candidates {
		if c := &k.candidates[i]; c.hash == hash || found == nil && c.credit <= 0 {
			found = c
		}
	}
	if found == nil {
		for i := range k.candidates {
			k.candidates[i].credit -= k.gap
		}
		return nil
	}
	if found.hash != hash {
		*found = candidate{hash: hash}
	}
	found.rows += k.gap
	found.credit += k.gap
	return found
}
