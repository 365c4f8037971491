package shuffle

import (
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
)

// AcceptBatch implements task.BatchConsumer. It encodes many records before it hashes any, since reading a key that has
// just been written in pieces stalls.
func (w *Writer) AcceptBatch(b *batch.Batch) error {
	if w.Custom != nil {
		return w.step.Task.DeliverEach(w, b)
	}
	for rest := b.Rows; len(rest) > 0; rest = rest[1:] {
		start, count := w.buffer.used, w.buffer.count
		n, stored, keyLen := w.encodeShort(b, rest)
		w.assignFrom(start, count)
		if rest = rest[n:]; len(rest) == 0 {
			break
		}
		if err := w.add(stored, keyLen, w.place(stored[shortHeader:][:keyLen])); err != nil {
			return err
		}
	}
	return nil
}

// encodeShort adds the leading pairs that are short and fit the buffer, and returns their number. If there is another, it has
// encoded that onto the tail.
func (w *Writer) encodeShort(from *batch.Batch, rows []int32) (n int, stored []byte, keyLen int) {
	for i, row := range rows {
		w.step.Task.Place = from.Places[row]
		stored := w.Key.Append(w.tail(), from.Keys.At(row))
		keyLen := len(stored) - shortHeader
		if len(w.Values) > 1 {
			stored = append(stored, w.Tag)
		}
		stored = codec.AppendValue(w.value, stored, from.Values.At(row))
		if !w.buffer.takeShort(stored, keyLen) {
			return i, stored, keyLen
		}
	}
	return len(rows), nil, 0
}

// assignFrom counts and partitions the short records from a place in the buffer on, which so many come before.
func (w *Writer) assignFrom(at, before int) {
	bytes, partitions := memory.SpanOf(w.buffer.bytes), w.partitions[len(w.partitions)-w.buffer.count:len(w.partitions)-before]
	for i := len(partitions) - 1; i >= 0; i-- {
		key := bytes.Slice(at+shortHeader, int(bytes.Byte(at)))
		size := shortHeader + len(key) + int(bytes.Byte(at+1))
		partition := w.place(key)
		w.count(key, size, partition)
		partitions[i], at = uint32(partition), at+size
		w.offsets[partition+1] += int64(size)
	}
}

// place returns the partition of a key, or else offers it to the sample from which ranges will be chosen.
func (w *Writer) place(key []byte) int {
	switch {
	case w.hashesKey:
		return HashPartition(key, w.Partitions)
	case w.sampling:
		w.sample(key)
		return 0
	}
	return w.partitionOf(key)
}
