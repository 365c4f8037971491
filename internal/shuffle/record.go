// Package shuffle moves encoded records from the tasks that emit them to the
// tasks that reduce them, in order.
//
// # Runs
//
// A Writer gathers records in its workspace. When that is full, or the task
// ends, it lays them out by partition as one run, a blob in memory or on disk.
//
// # Where records are sorted
//
// Usually runs are unsorted: a reducer loads its segment of each, sorts once
// and never merges. If that overflows, it sorts in pieces and merges those.
// Runs are sorted by their writers instead when the ranges are not known yet,
// when a combiner needs equal keys together, or when partitions will be too
// large to load. Reducers then only merge.
//
// # Slices
//
// Unless the user has chosen a number of reducers, writers use more partitions than will be needed. Once the
// shuffle has been measured, each task is given a Slice of neighbouring ones.
//
// # Order
//
// Runs are read in the order of their input, task and creation, and both the
// sort and the merge are stable. So equal keys keep their input order, however
// the budget cut the runs.
package shuffle

import (
	"encoding/binary"

	"github.com/mr2/mr2/internal/base/memory"
)

// Record is an encoded pair in borrowed memory.
type Record struct{ Key, Value []byte }

// Stream yields records in order.
type Stream interface {
	// Next returns a batch that is valid until the next call, and empty at the end.
	Next() ([]Record, error)
}

// A stored record is a header, the key and the value. The header is the two
// lengths in a byte each, or longMark and the lengths in four bytes each.
const (
	shortHeader = 2
	longHeader  = 9
	longMark    = 0xFF
)

func headerSize(keyLen, valueLen int) int {
	if keyLen < longMark && valueLen < longMark {
		return shortHeader
	}
	return longHeader
}

func (r Record) size() int { return headerSize(len(r.Key), len(r.Value)) + len(r.Key) + len(r.Value) }

func appendHeader(dst []byte, r Record) []byte {
	if headerSize(len(r.Key), len(r.Value)) == shortHeader {
		return append(dst, byte(len(r.Key)), byte(len(r.Value)))
	}
	dst = binary.LittleEndian.AppendUint32(append(dst, longMark), uint32(len(r.Key)))
	return binary.LittleEndian.AppendUint32(dst, uint32(len(r.Value)))
}

// sizesAt returns the sizes of the parts of the stored record at a place.
func sizesAt(bytes memory.Span, at int) (header, key, value int) {
	if key = int(bytes.Byte(at)); key != longMark {
		return shortHeader, key, int(bytes.Byte(at + 1))
	}
	lengths := bytes.Word(at + 1)
	return longHeader, int(uint32(lengths)), int(lengths >> 32)
}

// hasHeader reports whether stored is long enough for sizesAt.
func hasHeader(stored []byte) bool {
	return len(stored) >= longHeader || len(stored) >= shortHeader && stored[0] != longMark
}

// prefixOf returns eight bytes of key from depth on, padded with zeros. No key
// is a prefix of another, so the padding cannot make different keys equal.
func prefixOf(key []byte, depth int) uint64 {
	if depth+8 > cap(key) {
		var padded [8]byte
		copy(padded[:], key[min(depth, len(key)):])
		return binary.BigEndian.Uint64(padded[:])
	}
	return binary.BigEndian.Uint64(key[depth:depth+8]) &^ (^uint64(0) >> (8 * uint(max(0, len(key)-depth))))
}

func commonPrefix(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for i+8 <= n && binary.LittleEndian.Uint64(a[i:]) == binary.LittleEndian.Uint64(b[i:]) {
		i += 8
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}
