package shuffle

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/samber/lo"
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
	// packer, if set, encodes batches.
	packer *codec.Packer
	// folder, if set, combines at emit.
	folder *folder
	// Tag starts each value, if the shuffle has several sides. It is the side's number unless it is changed.
	Tag byte
	// Keys, if set, looks for a hot one among the records.
	Keys    *task.KeyTally
	measure Measure
	sizes   sizeSample

	buffer buffer
	// partitions views the buffer from its far end: record i's partition is i from the last.
	partitions []uint32
	staging    []byte
	// offsets has a place for each partition of a run and for its end. Until a
	// flush, that after a partition's holds its size.
	offsets []int64
	runs    []*run

	// hashes is set if a hash picks the partition, and hashesKey if that is the whole key's.
	hashes, hashesKey bool
	// partitioner, if set, stands in for the hash.
	partitioner func(key []byte, partitions int) int
	// dealer, if set, is the partitioner for a whole batch, whose keys it may widen in integers.
	dealer   *dealer
	integers []int64
	// With sampling, runs have an index in place of a directory.
	sampling bool
	index    *runIndex
	position uint64
	sampler  sampler
	// sampled is a small chunk that samples' keys share.
	sampled []byte

	projected, encoded, moved []byte
}

const (
	partitionSize = 4
	// An unsorted run stays near the cache, as long as its segments are worth a read each.
	minScatter    = 512 << 10
	segmentTarget = 24 << 10
)

// NewWriter takes one share of the step's task. combiner may be nil.
func (in *Intake) NewWriter(step *task.Step, origin Origin, combiner Combiner) *Writer {
	w := &Writer{
		Intake:   in,
		step:     step,
		origin:   origin,
		value:    lo.NthOrEmpty(in.Values, origin.Side),
		combiner: combiner,
		Tag:      byte(origin.Side),
	}
	w.hashes = in.Hash != nil && !in.Sampled
	w.hashesKey = w.hashes && in.Hash.IsKey()
	if in.Key != nil { // Repartition has records that are encoded already.
		w.packer = codec.NewPacker(in.Key, w.value, len(in.Values) > 1)
	}
	var region []byte
	w.staging, region = step.Task.Share()
	if w.sampling = in.sampler != nil; w.sampling {
		w.index, region = newRunIndex(region)
		w.position = uint64(origin.Port)<<54 + uint64(origin.Task)<<34
		w.sampler = in.sampler.forTask()
		if in.isKept {
			w.sampler.threshold = math.MaxUint64
		}
	}
	if in.foldsInTable() {
		half := len(region) / 2 &^ (entrySize - 1)
		w.folder, region = newFolder(in.Spec, step, region[half:], int(in.distinct.Load()), false, w.addCombined), region[:half]
	} else if in.Fold != nil && in.Fold.Add != nil {
		w.folder = newFolder(in.Spec, step, nil, 0, false, w.addCombined)
	}
	if in.foldsSorted() {
		w.combiner = mergeGroups(in.Spec)
	}
	if in.Combines() {
		w.measure.Keys = make(keySketch, sketchSize)
	} else if in.IsJoined {
		w.measure.Partitions = make([]int64, in.Partitions)
	}
	if in.presorted {
		w.buffer = newBuffer(region, 1, sortOverhead+partitionSize)
	} else {
		region = region[:min(len(region), 2*max(minScatter, in.Partitions*segmentTarget))]
		w.buffer = newBuffer(region, 2, partitionSize)
	}
	w.offsets = make([]int64, in.Partitions+1)
	if in.Sampled { // The ranges are not known yet.
		w.offsets = w.offsets[:2]
	}
	w.partitions = memory.As[uint32](region)
	return w
}

// PartitionBy replaces the hash, for all of a shuffle's writers alike.
func (w *Writer) PartitionBy(partitioner func(key []byte, partitions int) int) {
	w.partitioner, w.hashes, w.hashesKey = partitioner, false, false
}

// Consumer returns what takes a stage's pairs, and combines them if the shuffle does.
func (w *Writer) Consumer() task.BatchConsumer {
	if w.Combines() {
		return (*combining)(w)
	}
	return w
}

// AddKey writes a record that has only its tag as a value.
func (w *Writer) AddKey(encoded []byte) error {
	return w.add(append(append(w.tail(), encoded...), w.Tag), len(encoded), w.partitionOf(encoded))
}

// Accept writes a pair as it is.
func (w *Writer) Accept(key, value schema.Ref) error {
	stored := w.Key.Append(w.tail(), key)
	keyLen, partition := len(stored)-shortHeader, 0
	if w.Custom == nil {
		partition = w.place(stored[shortHeader:])
	} else if partition = w.Custom(key, value, w.Partitions); partition < 0 || partition >= w.Partitions {
		return fmt.Errorf("the partitioner returned %d, outside the range 0 to %d", partition, w.Partitions-1)
	}
	if len(w.Values) > 1 {
		stored = append(stored, w.Tag)
	}
	return w.add(codec.AppendValue(w.value, stored, value), keyLen, partition)
}

// tail returns room for a header at the end of the buffer, to encode a record
// behind. One that outgrows the buffer moves to the heap, as append does.
func (w *Writer) tail() []byte {
	b := &w.buffer
	return b.bytes[b.used : b.used+shortHeader : len(b.bytes)-partitionSize*(b.count+1)]
}

func (w *Writer) sampleKey(key schema.Ref) {
	w.encoded = w.Key.Append(w.encoded[:0], key)
	w.sample(w.encoded)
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
	case w.partitioner != nil:
		return w.partitioner(key, w.Partitions)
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
	return partitionOfHash(xxh3.Hash(columns), partitions)
}

func partitionOfHash(hash uint64, partitions int) int {
	partition, _ := bits.Mul64(hash, uint64(partitions))
	return int(partition)
}

// add takes a record that was encoded onto tail.
func (w *Writer) add(stored []byte, keyLen, partition int) error {
	valueLen := len(stored) - shortHeader - keyLen
	w.count(stored[shortHeader:shortHeader+keyLen], headerSize(keyLen, valueLen)+keyLen+valueLen)
	if !w.buffer.takeShort(stored, keyLen) {
		return w.addSlowly(Record{stored[shortHeader : shortHeader+keyLen], stored[shortHeader+keyLen:]}, partition)
	}
	w.assign(partition, len(stored))
	return nil
}

func (w *Writer) count(key []byte, size int) {
	m := &w.measure
	m.Records++
	m.Bytes += int64(size)
	if w.Keys != nil {
		w.Keys.Wait--
		if w.Keys.Wait < 0 {
			w.Keys.Add(key, w.Key.Prefix(key, w.Group.Reach()))
		}
	}
	if m.Keys != nil {
		m.Keys.add(xxh3.Hash(key))
	}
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

// Close is called after the last pair. The runs of an attempt that fails are freed with the rest.
func (w *Writer) Close() error {
	if w.folder != nil {
		if err := w.folder.close(); err != nil {
			return err
		}
		w.distinct.Store(int64(w.folder.drained))
	}
	return w.flush()
}

// Output returns what was written, after Close.
func (w *Writer) Output() Output {
	w.sampler.prune()
	return Output{
		Origin:    w.origin,
		Samples:   w.sampler.samples,
		Measure:   w.measured(),
		intake:    w.Intake,
		runs:      w.runs,
		presorted: w.presorted,
	}
}
