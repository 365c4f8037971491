package gunzip

import (
	"encoding/binary"
	"io"
)

const (
	inputSize = 64 << 10
	// margin is the most input that one round of the symbols' loop loads.
	margin = 24
	// wordSize bytes before the next one stay in the buffer, since bits may be given back.
	wordSize = 8
)

// input is a file as bits, the lowest first, or as bytes once it is aligned. Past the file's end it gives zeros.
type input struct {
	file io.Reader
	// fault has ended the file. It is io.EOF if nothing is wrong.
	fault error
	// buffer has the file's bytes up to filled, and those before at are loaded into bits.
	buffer     []byte
	at, filled int
	// The lowest count bits are still to be taken. Those above them are zeros, or the file's.
	bits  uint64
	count uint
}

func (in *input) reset(file io.Reader) {
	if in.buffer == nil {
		in.buffer = make([]byte, inputSize+3*margin)
	}
	*in = input{file: file, buffer: in.buffer}
}

// limit makes sure of some input, and returns the place before which the loading of a margin may start.
func (in *input) limit() int {
	if in.filled-in.at <= margin && in.fault == nil {
		dropped := max(0, in.at-wordSize)
		in.at, in.filled = in.at-dropped, copy(in.buffer, in.buffer[dropped:in.filled])
		for n := 0; in.filled-in.at <= margin && in.fault == nil; in.filled += n {
			n, in.fault = in.file.Read(in.buffer[in.filled:inputSize])
		}
		clear(in.buffer[in.filled:][:3*margin])
	}
	if in.filled-in.at > margin {
		return in.filled - margin
	}
	return in.filled + wordSize + 1
}

// isOverdrawn reports whether bits from past the file's end have been taken.
func (in *input) isOverdrawn() bool { return in.at-int(in.count/8) > in.filled }

// peek returns at least 56 bits.
func (in *input) peek() uint64 {
	if limit := in.limit(); in.at < limit {
		in.bits |= binary.LittleEndian.Uint64(in.buffer[in.at:]) << in.count
		in.at += int(63-in.count) / 8
	} else {
		in.at = limit + wordSize // It stays overdrawn, whatever the count.
	}
	in.count |= 56
	return in.bits
}

func (in *input) take(bits uint) int {
	value := in.peek() & (1<<bits - 1)
	in.bits, in.count = in.bits>>bits, in.count-bits
	return int(value)
}

// align drops the rest of a byte.
func (in *input) align() { in.at, in.bits, in.count = in.at-int(in.count/8), 0, 0 }

func (in *input) Read(p []byte) (int, error) {
	in.limit()
	if in.at >= in.filled {
		return 0, in.fault
	}
	n := copy(p, in.buffer[in.at:in.filled])
	in.at += n
	return n, nil
}

// ReadByte keeps the reader of headers from reading ahead.
func (in *input) ReadByte() (byte, error) {
	var one [1]byte
	_, err := in.Read(one[:])
	return one[0], err
}
