package hashtable

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// key is how a key lies in a slot. A short one is its codec.Words, and a long one is its hash, and longTag with the place of its bytes.
type key codec.Words

const (
	longTag = 0xFF << 56
	// lengthSize comes before the bytes of a long key.
	lengthSize = 4
)

// shortKey gives even an empty key a second word that is not zero.
func shortKey(w codec.Words) key { return key{w.First, max(w.Second, 1)} }

func (k key) isLong() bool { return k.Second >= longTag }

func (k key) hash() uint64 {
	high, low := bits.Mul64(k.First^0x9E3779B97F4A7C15, min(k.Second, longTag)^0x2545F4914F6CDD1D)
	return (high ^ low) * 0xBF58476D1CE4E5B9
}

// bytes returns the encoding, in long or in room.
func (k key) bytes(long []byte, room *[16 + memory.Slack]byte) []byte {
	if k.isLong() {
		return longKey(long, k.Second)
	}
	binary.LittleEndian.PutUint64(room[:], k.First)
	binary.LittleEndian.PutUint64(room[8:], k.Second)
	return room[:k.Second>>56]
}

func longKey(long []byte, second uint64) []byte {
	stored := long[second&^longTag:]
	return stored[lengthSize : lengthSize+binary.LittleEndian.Uint32(stored)]
}

// LongSize returns what an encoded key takes beside its slot.
func LongSize(encoded []byte) int {
	if len(encoded) <= codec.MaxShort {
		return 0
	}
	return lengthSize + len(encoded)
}

// Keys is a batch of keys to look up, at most batch.Max. The zero value is empty.
type Keys struct {
	keys []key
	long []byte
	// homes has where each search starts, in bytes.
	homes []uint32
	// others are the keys that do not lie there.
	others []int32
	room   [16 + memory.Slack]byte
}

// Len returns the number of keys.
func (k *Keys) Len() int { return len(k.keys) }

// LongSize returns the bytes of the long keys.
func (k *Keys) LongSize() int { return len(k.long) }

// Reset empties the batch.
func (k *Keys) Reset() { k.keys, k.long = k.keys[:0], k.long[:0] }

// Encoded returns key i, until the next call.
func (k *Keys) Encoded(i int) []byte { return k.keys[i].bytes(k.long, &k.room) }

// Hash returns 64 well-mixed bits of key i.
func (k *Keys) Hash(i int) uint64 {
	hash := k.keys[i].hash()
	return hash ^ hash>>32
}

// AddShort adds a key that is encoded in words.
func (k *Keys) AddShort(w codec.Words) { k.keys = append(k.keys, shortKey(w)) }

// AddEncoded adds a key.
func (k *Keys) AddEncoded(encoded []byte) {
	if len(encoded) <= codec.MaxShort && cap(encoded) >= 16 {
		k.AddShort(wordsOf(encoded))
		return
	}
	start := len(k.long)
	k.long = append(append(k.long, make([]byte, lengthSize)...), encoded...)
	k.keys = append(k.keys, k.take(start))
}

func wordsOf(encoded []byte) codec.Words {
	inFirst, inSecond := memory.Masks(len(encoded))
	span := memory.SpanOf(encoded)
	return codec.Words{First: span.Word(0) & inFirst, Second: span.Word(8)&inSecond | uint64(len(encoded))<<56}
}

// Add encodes the key at r.
func (k *Keys) Add(codec *codec.Key, r schema.Ref) { k.keys = append(k.keys, k.encode(codec, r)) }

func (k *Keys) encode(codec *codec.Key, r schema.Ref) key {
	start := len(k.long)
	k.long = codec.Append(append(k.long, make([]byte, lengthSize)...), r)
	return k.take(start)
}

// take makes a key of what was appended to long from start.
func (k *Keys) take(start int) key {
	if cap(k.long)-len(k.long) < memory.Slack {
		k.long = slices.Grow(k.long, 2*memory.Slack)
	}
	encoded := k.long[start+lengthSize:]
	if len(encoded) <= codec.MaxShort {
		k.long = k.long[:start]
		return shortKey(wordsOf(encoded))
	}
	binary.LittleEndian.PutUint32(k.long[start:], uint32(len(encoded)))
	return key{xxh3.Hash(encoded), longTag | uint64(start)}
}

// Set makes the batch the selected keys of a vector.
func (k *Keys) Set(encoding *codec.Key, keys batch.Vector, rows []int32) {
	k.keys, k.long = slices.Grow(k.keys[:0], len(rows))[:len(rows)], k.long[:0]
	words := memory.As[codec.Words](memory.BytesOf(k.keys)) // Short keys are encoded in place.
	areShort := encoding.Shorts(words, keys, rows)
	for i := 0; areShort && i < len(words) && words[i].Len() == 0; i++ { // The key has no columns.
		k.keys[i] = shortKey(words[i])
	}
	for i := 0; i < len(rows); i++ {
		if areShort {
			i += countShort(words[i:])
		}
		if i < len(rows) {
			k.keys[i] = k.encode(encoding, keys.At(rows[i]))
		}
	}
}

// countShort returns how many keys come before the first that is too long.
func countShort(words []codec.Words) (n int) {
	for w := words; len(w) >= 4 && (w[0].Second|w[1].Second|w[2].Second|w[3].Second)>>56 <= codec.MaxShort; w = w[4:] {
		n += 4
	}
	for n < len(words) && words[n].Len() <= codec.MaxShort {
		n++
	}
	return n
}
