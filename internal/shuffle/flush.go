package shuffle

import (
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle/spill"
)

// flush turns the buffer into a run.
func (w *Writer) flush() error {
	if w.buffer.count == 0 {
		return nil
	}
	defer w.buffer.reset()
	defer clear(w.offsets)
	if w.presorted {
		return w.flushSorted()
	}
	return w.flushScattered()
}

// bufferedPartitions returns the partition of each record, last record first.
func (w *Writer) bufferedPartitions() []uint32 {
	return w.partitions[len(w.partitions)-w.buffer.count:]
}

// startsOf turns sizes into starting offsets.
func startsOf(sizes []int64) {
	var total int64
	for i, size := range sizes {
		sizes[i] = total
		total += size
	}
}

func (w *Writer) flushScattered() error {
	b, partitions, offsets := &w.buffer, w.bufferedPartitions(), w.offsets
	next := offsets[1:] // Each ends as the start of the following partition.
	startsOf(next)
	scattered := b.free()[:b.used]
	scatter(memory.SpanOf(b.bytes), memory.SpanOf(scattered), partitions, next)
	out := w.newSegmentWriter()
	out.largest = b.largest
	if err := out.blob.Write(scattered); err != nil {
		return err
	}
	return w.finishRun(out, offsets)
}

func (w *Writer) flushSorted() error {
	b := &w.buffer
	entries, spare, depth := b.entries()
	ends := []int64{int64(len(entries))}
	if len(w.offsets) > 2 {
		partitions := w.bufferedPartitions()
		ends = make([]int64, w.Partitions)
		for _, partition := range partitions {
			ends[partition]++
		}
		startsOf(ends)
		for i := range entries {
			at := &ends[partitions[len(partitions)-1-i]]
			spare[*at] = entries[i]
			*at++
		}
		entries, spare = spare, entries
	}
	stream, start := &sortedStream{buffer: b}, int64(0)
	return w.writeSorted(func(partition int) Stream {
		stream.entries, start = entries[start:ends[partition]], ends[partition]
		if len(stream.entries) == 0 {
			return nil
		}
		b.sorter.sort(stream.entries, spare, depth)
		return stream
	})
}

// writeSorted makes a run of each partition's stream, which is nil if it is empty.
func (w *Writer) writeSorted(streamOf func(partition int) Stream) error {
	out, offsets := w.newSegmentWriter(), w.offsets
	defer clear(offsets)
	for partition := range len(offsets) - 1 {
		if stream := streamOf(partition); stream != nil {
			if err := w.writePartition(out, stream); err != nil {
				return err
			}
		}
		offsets[partition+1] = out.blob.Size()
	}
	return w.finishRun(out, offsets)
}

func (w *Writer) writePartition(out *segmentWriter, stream Stream) error {
	if w.combiner == nil {
		return out.writeAll(w.step.Task, stream)
	}
	// The combiner's reads are not the emitting stage's, so they count apart.
	tally := *w.step
	tally.RecordsIn = 0
	var written int64
	groups := NewGroups(&tally, w.Spec, nil, stream)
	err := w.combiner(groups, func(key []byte, value schema.Ref) error {
		written++
		w.encoded = codec.AppendValue(w.value, w.encoded[:0], value)
		return out.write(Record{key, w.encoded})
	})
	w.step.Combined += tally.RecordsIn - written
	return err
}

func mergeGroups(spec *Spec) Combiner {
	total, next := schema.New(spec.Values[0].Go), schema.New(spec.Values[0].Go)
	return func(groups *Groups, write func([]byte, schema.Ref) error) error {
		for groups.NextGroup() && groups.NextValue(total, next) {
			if err := write(groups.EncodedKey(), total); err != nil {
				return err
			}
		}
		return groups.Err()
	}
}

func (w *Writer) newBlob() *spill.Writer { return w.store.NewWriter(w.staging, w.step.Task.Pages) }

func (w *Writer) newSegmentWriter() *segmentWriter {
	return &segmentWriter{blob: w.newBlob(), index: w.index}
}

func (w *Writer) finishRun(out *segmentWriter, offsets []int64) (err error) {
	r, size := &run{side: w.origin.Side}, out.blob.Size()
	w.step.BytesOut += size
	for partition := range min(len(w.measure.Partitions), len(offsets)-1) {
		w.measure.Partitions[partition] += offsets[partition+1] - offsets[partition]
	}
	if w.index == nil {
		if err := writeOffsets(out.blob, offsets); err != nil {
			return err
		}
	}
	r.segment, err = out.close()
	w.step.CountSpill(r.blob.Spilled())
	if w.index == nil {
		r.end, r.directory, r.directoryAt = size, r.blob, size
	} else if err == nil {
		r.index, err = w.index.moveTo(w.newBlob())
	}
	w.runs = append(w.runs, r)
	return err
}
