package shuffle

import (
	"github.com/zeebo/xxh3"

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
		if w.dealer != nil {
			w.dealFrom(start, b.Keys, rest[:n])
		} else {
			w.assignFrom(start, count)
		}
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
	for i := w.pack(from, rows); i < len(rows); i += 1 + w.pack(from, rows[i+1:]) {
		row := rows[i]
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

// pack adds the leading pairs that the packer takes, and returns their number.
func (w *Writer) pack(from *batch.Batch, rows []int32) int {
	if w.packer == nil {
		return 0
	}
	b := &w.buffer
	n, size := w.packer.Pack(b.bytes[b.used:], (b.room-b.overhead*len(rows))/b.copies-w.packer.Reach, from, rows, w.Tag)
	b.used, b.count, b.room = b.used+size, b.count+n, b.room-size*b.copies-n*b.overhead
	return n
}

// assignFrom counts and partitions the short records from a place in the buffer on, which so many come before.
func (w *Writer) assignFrom(at, before int) {
	bytes, partitions := memory.SpanOf(w.buffer.bytes), w.partitions[len(w.partitions)-w.buffer.count:len(w.partitions)-before]
	for len(partitions) > 0 {
		if w.hashes {
			if at, partitions = w.assignByHash(at, partitions); len(partitions) == 0 {
				return
			}
		}
		key := bytes.Slice(at+shortHeader, int(bytes.Byte(at)))
		size := shortHeader + len(key) + int(bytes.Byte(at+1))
		partition := w.place(key)
		w.count(key, size)
		partitions[len(partitions)-1], partitions, at = uint32(partition), partitions[:len(partitions)-1], at+size
		w.offsets[partition+1] += int64(size)
		w.buffer.largest = max(w.buffer.largest, size)
	}
}

// assignByHash is assignFrom for the commonest shuffle, as far as the next key that is due to be tallied. It returns what is left.
func (w *Writer) assignByHash(start int, partitions []uint32) (at int, rest []uint32) {
	n := len(partitions)
	if w.Keys != nil {
		n = max(0, min(n, w.Keys.Wait))
		w.Keys.Wait -= n
	}
	bytes, rest, at := memory.SpanOf(w.buffer.bytes), partitions[:len(partitions)-n], start
	for i := len(partitions) - 1; i >= len(rest); i-- {
		key := bytes.Slice(at+shortHeader, int(bytes.Byte(at)))
		size := shortHeader + len(key) + int(bytes.Byte(at+1))
		columns := key
		if !w.hashesKey {
			columns = w.Hash.Of(key, &w.projected)
		}
		hash := xxh3.Hash(columns)
		partition := partitionOfHash(hash, w.Partitions)
		partitions[i], at = uint32(partition), at+size
		w.offsets[partition+1] += int64(size)
		w.buffer.largest = max(w.buffer.largest, size)
		if w.measure.Keys != nil {
			if !w.hashesKey {
				hash = xxh3.Hash(key)
			}
			w.measure.Keys.add(hash)
		}
	}
	w.measure.Records += int64(n)
	w.measure.Bytes += int64(at - start)
	return at, rest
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
