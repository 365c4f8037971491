package shuffle

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// A block carries some of one writer's records for one partition to another process:
// the XXH3 of the rest, a blockHeader, and the records, compressed.
type blockHeader struct{ Side, Port, Task, Sequence, Partition, Largest uint32 }

const (
	// blockTarget stays in a core's cache, and below what a JVM takes for a huge array.
	blockTarget  = 384 << 10
	checksumSize = 8
)

// Export passes the records to send in blocks. Those for sampled ranges are all in partition 0 until Repartition.
func (o Output) Export(send func(partition int, block []byte) error) error {
	var records, compressed, block []byte
	s, header, partition := o.scan(nil), blockHeader{Side: uint32(o.Side), Port: uint32(o.Port), Task: uint32(o.Task)}, 0
	for more := true; more; {
		var err error
		if more, err = s.Next(); err != nil {
			return err
		}
		if len(records) > 0 && (!more || s.Partition != partition || len(records) >= blockTarget) {
			header.Partition = uint32(partition)
			compressed = s2.Encode(compressed[:cap(compressed)], records)
			block, _ = binary.Append(append(block[:0], make([]byte, checksumSize)...), binary.LittleEndian, header) // Its size is fixed.
			block = append(block, compressed...)
			binary.LittleEndian.PutUint64(block, xxh3.Hash(block[checksumSize:]))
			if err := send(partition, block); err != nil {
				return err
			}
			records, header.Sequence, header.Largest = records[:0], header.Sequence+1, 0
		}
		if more {
			records, partition, header.Largest = AppendStored(records, s.Record), s.Partition, max(header.Largest, uint32(s.size()))
		}
	}
	return nil
}

// eachBlock decodes blocks. The records are valid during the call.
func eachBlock(blocks iter.Seq2[[]byte, error], visit func(blockHeader, []byte) error) error {
	var records []byte
	for block, err := range blocks {
		if err != nil {
			return err
		}
		var header blockHeader
		n, err := binary.Decode(block[min(len(block), checksumSize):], binary.LittleEndian, &header)
		if err != nil || binary.LittleEndian.Uint64(block) != xxh3.Hash(block[checksumSize:]) {
			return fmt.Errorf("a block of the shuffle: %w: wrong checksum", storage.ErrCorrupt)
		}
		if records, err = s2.Decode(records[:cap(records)], block[checksumSize+n:]); err != nil {
			return err
		}
		if err := visit(header, slices.Grow(records, memory.Slack)); err != nil {
			return err
		}
	}
	return nil
}

// Import stores some blocks, which may come in any order. It takes one buffer.
// The caller frees the result, even after an error.
func Import(t *task.Task, spec *Spec, partitions int, blocks iter.Seq2[[]byte, error]) (*Runs, error) {
	headers, buffer := map[*run]blockHeader{}, t.Buffer()
	imported := &Runs{Intake: &Intake{Spec: spec, Partitions: partitions, store: t.Env.NewStore()}}
	err := eachBlock(blocks, func(header blockHeader, records []byte) error {
		w := imported.store.NewWriter(buffer, t.Pages)
		err := w.Write(records)
		blob, closeErr := w.Close()
		whole := segment{blob: blob, end: blob.Size(), largest: int(header.Largest)}
		headers[&run{segment: whole, side: int(header.Side), only: int(header.Partition)}] = header
		return cmp.Or(err, closeErr, t.Poll())
	})
	imported.runs = slices.SortedFunc(maps.Keys(headers), func(a, b *run) int {
		x, y := headers[a], headers[b]
		return cmp.Or(cmp.Compare(x.Port, y.Port), cmp.Compare(x.Task, y.Task), cmp.Compare(x.Sequence, y.Sequence))
	})
	return imported, err
}

// Repartition writes what tasks exported for sampled ranges again, now that the boundaries are known,
// and then passes on each task's output. It takes one share.
func Repartition(step *task.Step, partitions int, boundaries [][]byte, blocks iter.Seq2[[]byte, error], visit func(Output) error) error {
	t := step.Task
	in := NewIntake(t.Env, &Spec{Boundaries: boundaries, Values: make([]*schema.Shape, 1)}, partitions, false)
	defer in.Free()
	var w *Writer
	var outputs []Output
	reclaim := t.Mark()
	finish := func() error {
		reclaim()
		if w == nil {
			return nil
		} else if err := w.Close(); err != nil {
			return err
		}
		outputs = append(outputs, w.Output())
		return nil
	}
	err := eachBlock(blocks, func(header blockHeader, records []byte) (err error) {
		if origin := (Origin{Side: int(header.Side), Port: int(header.Port), Task: int(header.Task)}); w == nil || w.origin != origin {
			err = finish()
			w = in.NewWriter(step, origin, nil)
		}
		for len(records) > 0 && err == nil {
			var r Record
			r, records = NextStored(records)
			err = w.addSlowly(r, w.partitionOf(r.Key))
		}
		return cmp.Or(err, t.Poll())
	})
	if err == nil {
		err = finish()
	}
	for i := 0; i < len(outputs) && err == nil; i++ {
		err = visit(outputs[i])
	}
	return err
}
