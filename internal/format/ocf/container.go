// Package ocf reads and writes Avro's object container files, straight to and from the type tree.
//
// A file is a header, with its schema, and then blocks of rows. The header and each block end in the same 16 bytes, the marker.
// So a split finds its first block by searching for the marker, and owns the blocks that start within it.
package ocf

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
)

const (
	magic      = "Obj\x01"
	markerSize = 16
	// blockSize is that of the blocks that are written, before they are compressed.
	blockSize = 64 << 10
	maxHeader = 16 << 20
)

type header struct {
	root   *node
	codec  string
	marker []byte
	size   int64
}

func headerOf(job *task.Job, file *dataset.File) (*header, error) {
	if file.Size < 0 {
		return nil, fmt.Errorf("%s: Avro cannot be read from a pipe: save it first", file.Path)
	}
	opened, err := file.Open(job.FS)
	if err != nil {
		return nil, err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	h, err := readHeader(opened, file.Size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return h, job.Context.Err()
}

// readHeader reads ever more of the file's start, since a header does not state its size.
func readHeader(opened io.ReaderAt, fileSize int64) (*header, error) {
	for size := int64(16 << 10); ; size *= 4 {
		start := make([]byte, min(size, fileSize))
		if _, err := io.ReadFull(io.NewSectionReader(opened, 0, fileSize), start); err != nil {
			return nil, err
		} else if !bytes.HasPrefix(start, []byte(magic)) {
			return nil, errors.New("the file is cut off, or is no Avro container file")
		}
		in, h := input{rest: start[len(magic):]}, &header{codec: "null"}
		var schemaJSON []byte
		_ = in.each(func(int) error { // It returns only what this does.
			switch key, value := string(in.bytes()), in.bytes(); key {
			case "avro.schema":
				schemaJSON = value
			case "avro.codec":
				h.codec = string(value)
			}
			return nil
		})
		h.marker = bytes.Clone(in.take(markerSize))
		h.size = int64(len(start) - len(in.rest))
		if in.damage == nil {
			return h, h.parse(schemaJSON)
		} else if size >= min(fileSize, maxHeader) {
			return nil, damaged(errors.New("its header has no end"))
		}
	}
}

func (h *header) parse(schemaJSON []byte) (err error) {
	if _, ok := codecHeap(h.codec); !ok {
		return fmt.Errorf("its codec %.40q is not one of null, deflate, snappy, zstandard, bzip2 and xz", h.codec)
	}
	h.root, err = parseSchema(schemaJSON)
	return err
}

// blocks reads a file from an offset on.
type blocks struct {
	*header
	source      *bufio.Reader
	offset, end int64
}

func (h *header) blocksAt(opened io.ReaderAt, offset, fileSize int64) *blocks {
	return &blocks{h, bufio.NewReaderSize(io.NewSectionReader(opened, offset, fileSize-offset), 4*blockSize), offset, fileSize}
}

func (b *blocks) discard(n int64) error {
	b.offset += n
	_, err := b.source.Discard(int(n))
	return err
}

// seek moves past the next marker, or to limit.
func (b *blocks) seek(limit int64) error {
	for b.offset < limit {
		window, err := b.source.Peek(b.source.Size())
		if i := bytes.Index(window, b.marker); i >= 0 {
			return b.discard(int64(i + markerSize))
		} else if errors.Is(err, io.EOF) { // An earlier split reports the block that has no end.
			b.offset = limit
			return nil
		} else if err != nil {
			return err
		} else if err := b.discard(int64(len(window) - markerSize)); err != nil {
			return err
		}
	}
	return nil
}

// next returns the rows and bytes of the block that follows.
func (b *blocks) next() (rows, size int64, _ error) {
	start, err := b.source.Peek(2 * binary.MaxVarintLen64)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, 0, err
	}
	in := input{rest: start}
	rows, size = in.long(), in.long()
	used := int64(len(start) - len(in.rest))
	if in.damage != nil || rows < 0 || size < 0 || size > b.end-b.offset-used-markerSize {
		return 0, 0, damaged(fmt.Errorf("the block at byte %d does not fit the file", b.offset))
	}
	return rows, size, b.discard(used)
}

// read returns that block's bytes, in a buffer.
func (b *blocks) read(buffer []byte, size int64) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], int(size)+markerSize)[:size+markerSize]
	if _, err := io.ReadFull(b.source, buffer); err != nil {
		return nil, damaged(err)
	}
	b.offset += size + markerSize
	if !bytes.Equal(buffer[size:], b.marker) {
		return nil, damaged(fmt.Errorf("the block before byte %d lacks its marker", b.offset))
	}
	return buffer[:size], nil
}

// rowsBefore counts the rows above an offset, as far as the file can be read.
func (h *header) rowsBefore(opened io.ReaderAt, offset, fileSize int64) (count int64) {
	for b := h.blocksAt(opened, h.size, fileSize); b.offset < offset; {
		rows, size, err := b.next()
		if err != nil || b.discard(size+markerSize) != nil {
			break
		}
		count += rows
	}
	return count
}
