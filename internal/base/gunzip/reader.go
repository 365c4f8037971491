// Package gunzip reads gzip in half the time of the libraries, which decode a byte of input at a time.
// That was the largest cost of reading a compressed text file.
package gunzip

import (
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

const (
	history   = 32 << 10
	chunkSize = 128 << 10
	// Heap is what a Reader takes.
	Heap = history + chunkSize + inputSize + 96<<10
)

var errCorrupt = errors.New("gzip: corrupt data")

// Reader reads the members of a gzip file as one stream. The zero value is ready for Reset.
type Reader struct {
	input
	// header only reads each member's.
	header gzip.Reader
	// next takes the next step through the file, and err is the first that one has returned.
	next func(*Reader) error
	err  error

	// out has decoded bytes up to end. Those from unread on have yet to be returned, and those from summed to be added to the checksum.
	// The member's start is at first, or has been left behind if that is 0.
	out                        []byte
	first, summed, unread, end int
	checksum, size             uint32

	// The block: whether it is the member's last, and its codes or what is left of its stored bytes.
	isLast bool
	codes  codes
	stored int
	// isPortable makes a test run the assembly's twin.
	isPortable bool
}

// Reset begins a file, and reads its first header.
func (r *Reader) Reset(file io.Reader) error {
	if r.out == nil {
		r.out = make([]byte, history+chunkSize+maxOverrun)
	}
	r.reset(file)
	r.summed, r.unread, r.end = 0, 0, 0
	r.err = r.readHeader()
	return r.err
}

// Read returns all that was decoded before any error.
func (r *Reader) Read(p []byte) (int, error) {
	if r.unread == r.end {
		r.decodeChunk()
	}
	if r.unread == r.end {
		return 0, r.err
	}
	n := copy(p, r.out[r.unread:r.end])
	r.unread += n
	return n, nil
}

func (r *Reader) isFull() bool { return r.end >= history+chunkSize }

func (r *Reader) decodeChunk() {
	if r.isFull() {
		dropped := r.end - history
		copy(r.out, r.out[dropped:r.end])
		r.first, r.summed, r.unread, r.end = max(0, r.first-dropped), history, history, history
	}
	for r.err == nil && !r.isFull() {
		before := r.end
		if r.err = r.next(r); r.isOverdrawn() {
			r.end, r.err = before, r.cutOff()
		}
	}
	r.sum()
}

func (r *Reader) sum() {
	r.checksum, r.size = crc32.Update(r.checksum, crc32.IEEETable, r.out[r.summed:r.end]), r.size+uint32(r.end-r.summed)
	r.summed = r.end
}

// readHeader returns io.EOF if no member follows.
func (r *Reader) readHeader() error {
	r.first, r.checksum, r.size, r.next = r.end, 0, 0, (*Reader).beginBlock
	return r.header.Reset(&r.input)
}

func (r *Reader) readTrailer() error {
	var trailer [8]byte
	r.align()
	if _, err := io.ReadFull(&r.input, trailer[:]); err != nil {
		return r.cutOff()
	}
	r.sum()
	if binary.LittleEndian.Uint32(trailer[:]) != r.checksum || binary.LittleEndian.Uint32(trailer[4:]) != r.size {
		return gzip.ErrChecksum
	}
	return r.readHeader()
}

func (r *Reader) beginBlock() error {
	const stored, fixed, dynamic = 0, 1, 2
	r.isLast, r.next = r.take(1) == 1, (*Reader).decodeSymbols
	switch r.take(2) {
	case stored:
		return r.beginStored()
	case fixed:
		r.codes.setFixed()
		return nil
	case dynamic:
		return r.codes.read(&r.input)
	}
	return errCorrupt
}

func (r *Reader) endBlock() {
	r.next = (*Reader).beginBlock
	if r.isLast {
		r.next = (*Reader).readTrailer
	}
}

func (r *Reader) beginStored() error {
	r.align()
	r.stored, r.next = r.take(16), (*Reader).copyStored
	if r.stored^r.take(16) != 0xFFFF {
		return errCorrupt
	}
	r.align()
	return nil
}

func (r *Reader) copyStored() error {
	n, err := io.ReadFull(&r.input, r.out[r.end:min(r.end+r.stored, history+chunkSize)])
	r.end, r.stored = r.end+n, r.stored-n
	if err != nil {
		return r.cutOff()
	} else if r.stored == 0 {
		r.endBlock()
	}
	return nil
}

// cutOff returns why the input has ended too soon.
func (r *Reader) cutOff() error {
	if errors.Is(r.fault, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return cmp.Or(r.fault, io.ErrUnexpectedEOF)
}
