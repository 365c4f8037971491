//go:build cgo

package duckdb

import (
	"cmp"
	"errors"
	"runtime"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2"
)

// cell is duckdb_string_t of the C API. Up to maxInline bytes lie in it, from prefix on.
type cell struct {
	length  uint32
	prefix  [4]byte
	address uint64
}

const maxInline = 12

// cellsOf returns the cells of a VARCHAR column. A short value is borrowed from its cell, which so shows where they are.
func cellsOf(chunk duckdb.DataChunk, column int) ([]cell, error) {
	const probe = "mr2"
	vector, err := chunk.GetVector(column)
	view, viewErr := duckdb.GetVectorView[string](vector)
	if err := cmp.Or(err, viewErr, chunk.SetValue(column, 0, probe)); err != nil {
		return nil, err
	}
	borrowed, _, err := view.GetValueBorrowed(0)
	if err != nil {
		return nil, err
	}
	first := (*cell)(unsafe.Add(unsafe.Pointer(unsafe.StringData(borrowed)), -int(unsafe.Offsetof(cell{}.prefix))))
	if first.length != uint32(len(probe)) {
		return nil, errors.New("this version of duckdb-go is not supported")
	}
	return unsafe.Slice(first, duckdb.GetDataChunkCapacity()), nil
}

// blobs lends DuckDB the bytes of one chunk, which it has copied by the time it asks for the next.
// The driver would have DuckDB copy each value, by a call that aborts the process at the memory limit.
type blobs struct {
	bytes []byte
	// long has the cells whose address is still an offset in bytes.
	long []*cell
	pin  runtime.Pinner
}

func (b *blobs) set(c *cell, value []byte) {
	*c = (cell{length: uint32(len(value))})
	if len(value) <= maxInline {
		copy(unsafe.Slice(&c.prefix[0], maxInline), value)
		return
	}
	c.prefix, c.address = [4]byte(value), uint64(len(b.bytes))
	b.bytes, b.long = append(b.bytes, value...), append(b.long, c)
}

// lend completes the cells, once the bytes no longer move.
func (b *blobs) lend() {
	if len(b.long) == 0 {
		return
	}
	start := &b.bytes[0]
	b.pin.Pin(start)
	for _, c := range b.long {
		c.address += uint64(uintptr(unsafe.Pointer(start)))
	}
	clear(b.long) // They point into memory that DuckDB will free.
}

func (b *blobs) takeBack() {
	b.pin.Unpin()
	b.bytes, b.long = b.bytes[:0], b.long[:0]
}
