package shuffle

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Writer takes one task's pairs into an Intake.
type Writer struct {
	*Intake
	step     *task.Step
	origin   Origin
	value    *schema.Shape
	combiner Combiner
	// At most one of these combines at emit.
	table     *table
	heapTable *heapTable

	buffer buffer
	// partitions views the buffer from its far end: record i's partition is i from the last.
	partitions            []uint32
	staging, indexStaging []byte
	// offsets has a place for each partition of a run and for its end. Until a
	// flush, that after a partition's holds its size.
	offsets []int64
	runs    []*run

	hashesKey bool
	sampling  bool
	position  uint64
	sampler   sampler
	// sampled is a small chunk that samples' keys share.
	sampled []byte

	projected, encodedKey, encoded, moved []byte
}

const (
	partitionSize = 4
	// An unsorted run stays near the cache, as long as its segments are worth a read each.
	minScatter    = 512 << 10
	segmentTarget = 24 << 10
	// indexStagingSize is one page of a blob.
	indexStagingSize = 4 << 10
)

// NewWriter takes one share of the step's task. combiner may be nil.
func (in *Intake) NewWriter(step *task.Step, origin Origin, combiner Combiner) *Writer {
	w := &Writer{Intake: in, step: step, origin: origin, value: in.Values[origin.Side], combiner: combiner}
	w.hashesKey = in.Hash != nil && in.Hash.IsKey()
	var region []byte
	w.staging, region = step.Task.Share()
	if w.sampling = in.sampler != nil; w.sampling {
		w.indexStaging, region = region[:indexStagingSize], region[indexStagingSize:]
		w.position = uint64(origin.Port)<<54 + uint64(origin.Task)<<34
		if w.sampler = in.sampler.forTask(); in.isKept {
			w.sampler.threshold = math.MaxUint64
		}
	}
	if flat := in.newFlat(); flat != nil {
		half := len(region) / 2 &^ (entrySize - 1)
		w.table, region = newTable(flat, region[half:], int(in.distinct.Load()), w.addCombined), region[:half]
	} else if in.Merge != nil {
		if w.combiner = mergeGroups(in.Spec); in.Custom == nil {
			w.heapTable = newHeapTable(in.Spec, &step.Task.Arena, min(maxHeapTable, len(region)/4))
		}
	}
	if in.presorted {
		w.buffer = newBuffer(region, 1, sortOverhead+partitionSize)
	} else {
		region = region[:min(len(region), 2*max(minScatter, in.Partitions*segmentTarget))]
		w.buffer = newBuffer(region, 2, partitionSize)
	}
	if w.offsets = make([]int64, in.Partitions+1); in.Sampled { // The ranges are not known yet.
		w.offsets = w.offsets[:2]
	}
	w.partitions = memory.As[uint32](region)
	return w
}

// Accept implements task.Consumer.
func (w *Writer) Accept(key, value schema.Ref) error {
	if t := w.table; t != nil {
		first, second, n := w.Key.Short(key)
		start, isShort := len(t.keys), n > 0 && !w.sampling
		if second |= lengthTag(n); !isShort {
			if t.keys = w.Key.Append(t.keys, key); w.sampling {
				w.sample(t.keys[start:])
			}
			first, second, isShort = t.takeShort(start)
		}
		switch {
		case isShort && len(t.slots) < nearWords && t.mergeAtOnce(first, second, value):
			w.step.Combined++
		case isShort && t.pushWords(first, second, value), !isShort && t.pushLong(start, value):
			return w.combineBatch()
		}
		return nil
	} else if w.heapTable != nil {
		return w.combineOnHeap(key, value)
	}
	stored := w.Key.Append(w.tail(), key)
	keyLen, partition := len(stored)-shortHeader, 0
	switch {
	case w.hashesKey:
		partition = HashPartition(stored[shortHeader:], w.Partitions)
	case w.sampling:
		w.sample(stored[shortHeader:])
	case w.Custom == nil:
		partition = w.partitionOf(stored[shortHeader:])
	default:
		if partition = w.Custom(key, value, w.Partitions); partition < 0 || partition >= w.Partitions {
			return fmt.Errorf("the partitioner returned %d, outside the range 0 to %d", partition, w.Partitions-1)
		}
	}
	if len(w.Values) > 1 {
		stored = append(stored, byte(w.origin.Side))
	}
	return w.add(codec.AppendValue(w.value, stored, value), keyLen, partition)
}

// tail returns room for a header at the end of the buffer, to encode a record
// behind. One that outgrows the buffer moves to the heap, as append does.
func (w *Writer) tail() []byte {
	b := &w.buffer
	return b.bytes[b.used : b.used+shortHeader : len(b.bytes)-partitionSize*(b.count+1)]
}

func (w *Writer) sample(key []byte) {
	w.position++
	if priority := priorityOf(w.position); priority <= w.sampler.threshold {
		group := w.Key.Prefix(key, w.Group.Reach())
		if group = group[:min(len(group), maxSampleKey)]; len(group) > cap(w.sampled)-len(w.sampled) {
			w.sampled = make([]byte, 0, 2*maxSampleKey)
		}
		w.sampled = append(w.sampled, group...)
		w.sampler.add(Sample{priority, w.sampled[len(w.sampled)-len(group):]})
	}
}

func (w *Writer) partitionOf(key []byte) int {
	switch {
	case w.Partitions == 1 || w.Sampled:
		return 0
	case w.Hash != nil:
		return HashPartition(w.Hash.Of(key, &w.projected), w.Partitions)
	}
	return rangeOf(w.Boundaries, key)
}

func rangeOf(boundaries [][]byte, key []byte) int {
	partition, isFirst := slices.BinarySearchFunc(boundaries, key, bytes.Compare)
	if isFirst {
		partition++
	}
	return partition
}

// HashPartition returns the partition of encoded columns. It may never change.
func HashPartition(columns []byte, partitions int) int {
	partition, _ := bits.Mul64(xxh3.Hash(columns), uint64(partitions))
	return int(partition)
}

// add takes a record that was encoded onto tail.
func (w *Writer) add(stored []byte, keyLen, partition int) error {
	b := &w.buffer
	valueLen := len(stored) - shortHeader - keyLen
	if max(keyLen, valueLen) >= longMark || !b.fits(len(stored)) || &stored[0] != &b.bytes[b.used] {
		return w.addSlowly(Record{stored[shortHeader : shortHeader+keyLen], stored[shortHeader+keyLen:]}, partition)
	}
	stored[0], stored[1] = byte(keyLen), byte(valueLen)
	b.took(len(stored))
	w.assign(partition, len(stored))
	return nil
}

// assign notes the partition of the buffer's last record.
func (w *Writer) assign(partition, size int) {
	w.partitions[len(w.partitions)-w.buffer.count] = uint32(partition)
	w.offsets[partition+1] += int64(size)
}

func (w *Writer) addSlowly(r Record, partition int) error {
	b, size := &w.buffer, r.size()
	tooLarge := b.tooLarge(size)
	if tooLarge {
		if err := w.step.Task.AllowRecord(size); err != nil {
			return err
		}
	}
	if tooLarge || !b.fits(size) {
		// The flush lays records out where this one lies now.
		moved := append(append(w.moved[:0], r.Key...), r.Value...)
		r = Record{moved[:len(r.Key)], moved[len(r.Key):]}
		if !tooLarge {
			w.moved = moved
		}
		if err := w.flush(); err != nil {
			return err
		}
	}
	if tooLarge {
		return w.writeSorted(func(p int) Stream {
			if p != partition {
				return nil
			}
			return &single{r}
		})
	}
	b.add(r)
	w.assign(partition, size)
	return nil
}

func (w *Writer) addCombined(key []byte, value schema.Ref) error {
	return w.add(codec.AppendValue(w.value, append(w.tail(), key...), value), len(key), w.partitionOf(key))
}

func (w *Writer) combineBatch() error {
	merged, err := w.table.combine()
	w.step.Combined += int64(merged)
	if err == nil && !w.table.paysOff {
		err = w.stopCombining()
	}
	return err
}

func (w *Writer) combineOnHeap(key, value schema.Ref) error {
	if w.encodedKey = w.Key.Append(w.encodedKey[:0], key); w.sampling {
		w.sample(w.encodedKey)
	}
	if w.heapTable.push(w.encodedKey, value) {
		w.step.Combined++
	}
	if w.heapTable.size < w.heapTable.limit {
		return nil
	}
	paysOff, err := w.heapTable.drain(w.addCombined)
	if !paysOff {
		w.heapTable = nil
	}
	return err
}

func (w *Writer) stopCombining() error {
	t := w.table
	w.table = nil
	w.distinct.Store(int64(t.count))
	return t.drain()
}

// Close is called after the last pair. The runs of an attempt that fails are freed with the rest.
func (w *Writer) Close() error {
	if w.heapTable != nil {
		if _, err := w.heapTable.drain(w.addCombined); err != nil {
			return err
		}
	}
	if w.table != nil {
		if err := w.combineBatch(); err != nil {
			return err
		}
	}
	if w.table != nil {
		if err := w.stopCombining(); err != nil {
			return err
		}
	}
	return w.flush()
}

// Output returns what was written, after Close.
func (w *Writer) Output() Output {
	w.sampler.prune()
	return Output{Origin: w.origin, Samples: w.sampler.samples, intake: w.Intake, runs: w.runs, presorted: w.presorted}
}
