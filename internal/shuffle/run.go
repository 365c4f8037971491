package shuffle

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

// segment is a range of a blob that holds whole records.
type segment struct {
	blob       *spill.Blob
	start, end int64
	// overlap is how much of its end is the start of the next range's segment too.
	overlap int64
	// largest bounds the size of a record.
	largest int
	// shared is a prefix of every key, if they are sorted.
	shared []byte
}

// run is one flush of a Writer: records in partition order.
type run struct {
	segment
	// directory holds, from directoryAt, the offset of each partition and of the
	// end. It is in a blob so that runs times partitions need not fit in memory.
	// A run with an index has two for each: one at or before the true offset, and one at or after it.
	directory   *spill.Blob
	directoryAt int64
	// index stands in for the directory until sampled ranges are known.
	index segment
	// only is the one partition of a run that has neither.
	only int
	side int
	mu   sync.Mutex
}

const offsetSize = 8

// partitions returns the records of the partitions from one and before another.
func (r *run) partitions(from, to int, pages []byte) (s segment, err error) {
	s = r.segment
	if r.directory == nil {
		if r.only < from || r.only >= to {
			s.end = s.start
		}
		return s, nil
	}
	var words [4 * offsetSize]byte
	size := lo.Ternary(r.index.blob == nil, offsetSize, 2*offsetSize)
	first, second := words[:size], words[size:2*size]
	if to == from+1 {
		err = r.directory.ReadAt(words[:2*size], r.directoryAt+int64(from*size), pages)
	} else {
		err = cmp.Or(r.directory.ReadAt(first, r.directoryAt+int64(from*size), pages),
			r.directory.ReadAt(second, r.directoryAt+int64(to*size), pages))
	}
	s.start, s.end = offsetIn(first), offsetIn(second[size-offsetSize:])
	s.overlap = s.end - offsetIn(second)
	return s, err
}

func offsetIn(stored []byte) int64 { return int64(binary.LittleEndian.Uint64(stored)) }

func writeOffsets(w *spill.Writer, offsets []int64) error {
	var word [offsetSize]byte
	for _, offset := range offsets {
		if err := w.Write(binary.LittleEndian.AppendUint64(word[:0], uint64(offset))); err != nil {
			return err
		}
	}
	return nil
}

// maxShared caps the shared prefix that a segment remembers.
const maxShared = 256

// segmentWriter writes sorted records to a blob.
type segmentWriter struct {
	blob    *spill.Writer
	largest int
	shared  []byte
	started bool
	header  [longHeader]byte
	// index may be nil.
	index *runIndex
}

func (w *segmentWriter) noteKey(key []byte) {
	if !w.started {
		w.shared, w.started = bytes.Clone(key[:min(len(key), maxShared)]), true
	} else if len(w.shared) > 0 {
		w.shared = w.shared[:commonPrefix(w.shared, key)]
	}
}

// writeAll writes a sorted stream.
func (w *segmentWriter) writeAll(t *task.Task, stream Stream) error {
	for {
		batch, err := stream.Next()
		if err = cmp.Or(err, t.Poll()); err != nil || len(batch) == 0 {
			return err
		}
		w.noteKey(batch[len(batch)-1].Key) // The keys between two share what those do.
		for ; len(batch) > 0; batch = batch[1+w.writeShort(batch[1:]):] {
			if err := w.write(batch[0]); err != nil {
				return err
			}
		}
	}
}

// writeShort writes the leading records that are short and need no flush or index entry, and returns their number.
func (w *segmentWriter) writeShort(batch []Record) (n int) {
	free, at := w.blob.Free(), 0
	limit := len(free) - 2*longMark - memory.Slack
	if w.index != nil {
		limit = min(limit, int(w.index.due-w.blob.Size()))
	}
	for out := memory.SpanOf(free); n < len(batch) && at < limit; n++ {
		key, value := batch[n].Key, batch[n].Value
		if max(len(key), len(value)) >= longMark || min(cap(key)-len(key), cap(value)-len(value)) < memory.Slack {
			break
		}
		out.PutByte(at, byte(len(key)))
		out.PutByte(at+1, byte(len(value)))
		out.Fill(at+shortHeader, memory.SpanOf(key), len(key))
		out.Fill(at+shortHeader+len(key), memory.SpanOf(value), len(value))
		size := shortHeader + len(key) + len(value)
		at, w.largest = at+size, max(w.largest, size)
	}
	w.blob.Filled(at)
	return n
}

func (w *segmentWriter) write(r Record) error {
	w.noteKey(r.Key)
	size := r.size()
	w.largest = max(w.largest, size)
	if w.index != nil && w.blob.Size() >= w.index.due {
		w.index.add(r.Key, w.blob.Size())
	}
	if free := w.blob.Free(); size < len(free) {
		w.blob.Filled(len(append(append(appendHeader(free[:0], r), r.Key...), r.Value...)))
		return nil
	}
	for _, part := range [][]byte{appendHeader(w.header[:0], r), r.Key, r.Value} {
		if err := w.blob.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// drain passes every record of a stream to write.
func drain(t *task.Task, stream Stream, write func(Record) error) error {
	for {
		if err := t.Poll(); err != nil {
			return err
		}
		batch, err := stream.Next()
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, r := range batch {
			if err := write(r); err != nil {
				return err
			}
		}
	}
}

func (w *segmentWriter) close() (segment, error) {
	blob, err := w.blob.Close()
	return segment{blob: blob, end: blob.Size(), largest: w.largest, shared: w.shared}, err
}

// cursor reads a segment through a buffer that can hold its largest record.
type cursor struct {
	Record
	prefix uint64
	done   bool
	unread []byte // in buffer
	buffer []byte
	rest   segment
}

// parse moves to the next record if all of it is in the buffer.
func (c *cursor) parse() bool {
	unread := c.unread
	if !hasHeader(unread) {
		return false
	}
	header, key, value := sizesAt(memory.SpanOf(unread), 0)
	if header+key+value > len(unread) {
		return false
	}
	c.Key, c.Value, c.unread = unread[header:header+key], unread[header+key:header+key+value], unread[header+key+value:]
	return true
}

// parseInto moves past as many records as are whole in the buffer and fit room, and returns their number.
func (c *cursor) parseInto(room []Record) (n int) {
	bytes, at := memory.SpanOf(c.unread), 0
	for end := min(len(c.unread), cap(c.unread)-memory.Slack); n < len(room) && at+longHeader <= end; n++ {
		header, key, value := sizesAt(bytes, at)
		if at+header+key+value > end {
			break
		}
		room[n].Key, room[n].Value = bytes.Slice(at+header, key), bytes.Slice(at+header+key, value)
		at += header + key + value
	}
	for c.unread = c.unread[at:]; n < len(room) && c.parse(); n++ {
		room[n] = c.Record
	}
	return n
}

// advance moves to the next record, or sets done. Earlier records become invalid.
func (c *cursor) advance(pages []byte) error {
	if c.parse() {
		return nil
	}
	kept := copy(c.buffer, c.unread)
	n := int(min(int64(len(c.buffer)-kept), c.rest.end-c.rest.start))
	if err := c.rest.blob.ReadAt(c.buffer[kept:kept+n], c.rest.start, pages); err != nil {
		return err
	}
	c.rest.start += int64(n)
	c.unread = c.buffer[:kept+n]
	c.done = !c.parse()
	return nil
}

// minCursor is the least that is worth reading at a time.
const minCursor = 4 << 10

// need returns the size of the buffer that a cursor over s must have.
func (s *segment) need() int { return int(min(int64(max(s.largest, minCursor)), s.end-s.start)) }

// bufferFor returns space, or heap memory if s has a record too large for it.
func bufferFor(t *task.Task, s *segment, space []byte) ([]byte, error) {
	if s.need() <= len(space) {
		return space, nil
	}
	if err := t.AllowRecord(s.need()); err != nil {
		return nil, err
	}
	return make([]byte, s.need()), nil
}
