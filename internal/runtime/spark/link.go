package spark

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
)

// A message is its size and its bytes. Those that a worker sends are frames, which start with a kind and
// a partition. The kind is the number of a shuffle, that plus firstSamples, or a report's. Relay.java agrees.
const (
	succeededFrame = -1
	failedFrame    = -2
	firstSamples   = 1 << 30

	frameHeader = 8
	// endOfInput is the size that ends an assignment's messages.
	endOfInput = -1
)

// link is a worker's connection to its executor.
type link struct {
	in  *bufio.Reader
	out io.Writer
	// broken is a failure of the link, after which Spark repeats the task.
	broken error
	// ended is set once the assignment's last message has been taken.
	ended   bool
	message []byte
	// atEnd is called then.
	atEnd func()
}

// receive returns the next message, which is valid until the one after, or nil at the end.
func (l *link) receive() []byte {
	var size int32
	if l.ended || l.broken != nil {
		return nil
	} else if l.broken = binary.Read(l.in, binary.BigEndian, &size); l.broken != nil {
		return nil
	} else if l.ended = size == endOfInput; l.ended {
		l.atEnd()
		return nil
	}
	l.message = slices.Grow(l.message[:0], int(size))[:size]
	if _, l.broken = io.ReadFull(l.in, l.message); l.broken != nil {
		return nil
	}
	return l.message
}

// send first drops any input that is left, since the executor reads only when it has written all.
func (l *link) send(kind, partition int, payload []byte) error {
	for l.receive() != nil {
		continue
	}
	if l.broken = cmp.Or(l.broken, binary.Write(l.out, binary.BigEndian, [3]int32{
		int32(frameHeader + len(payload)), int32(kind), int32(partition),
	})); l.broken == nil {
		_, l.broken = l.out.Write(payload)
	}
	return l.broken
}

// payloads yields those of the frames that the assignment was given.
func (l *link) payloads(yield func([]byte, error) bool) {
	for frame := l.receive(); frame != nil; frame = l.receive() {
		if !yield(frame[frameHeader:], nil) {
			return
		}
	}
	if l.broken != nil {
		yield(nil, l.broken)
	}
}
