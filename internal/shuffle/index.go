package shuffle

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

const (
	indexStep = 2 << 10
	// A run is at least indexRatio times the size of its index, so long keys take longer steps.
	indexRatio = 64
)

// runIndex lists some keys of a sorted run with their offsets, from which its ranges are found once they are known.
// It is stored only after its run: two blobs that grow together would cut each other into pieces on disk.
type runIndex struct {
	// stored is records, in room that it never outgrows.
	stored  []byte
	largest int
	// due is the offset from which the next key is wanted.
	due int64
}

// newRunIndex takes its room from the start of a region, and returns the rest.
func newRunIndex(region []byte) (_ *runIndex, rest []byte) {
	room := len(region) / indexRatio &^ (entrySize - 1)
	return &runIndex{stored: region[:0:room]}, region[room:]
}

// add cuts the key like a sample, which does not change how it compares with one. A missing entry only makes a search longer.
func (x *runIndex) add(key []byte, offset int64) {
	var word [offsetSize]byte
	r := Record{key[:min(len(key), maxSampleKey)], binary.LittleEndian.AppendUint64(word[:0], uint64(offset))}
	if r.size() <= cap(x.stored)-len(x.stored) {
		x.stored, x.largest = AppendStored(x.stored, r), max(x.largest, r.size())
	}
	x.due = offset + int64(max(indexStep, indexRatio*r.size()))
}

// moveTo stores the index, and empties it for the next run.
func (x *runIndex) moveTo(w *spill.Writer) (segment, error) {
	err := w.Write(x.stored)
	blob, closeErr := w.Close()
	written := segment{blob: blob, end: blob.Size(), largest: x.largest}
	*x = runIndex{stored: x.stored[:0]}
	return written, cmp.Or(err, closeErr)
}

// indexRuns makes sure that every run has its directory. The first readers share
// the work: each takes the runs that nobody is indexing, then waits for the rest.
func (rs *Runs) indexRuns(t *task.Task, staging, buffer []byte) error {
	index := func(r *run) error {
		defer r.mu.Unlock()
		if r.directory != nil {
			return nil
		}
		return r.writeDirectory(t, rs.boundaries, len(rs.slices), rs.store.NewWriter(staging, t.Pages), buffer)
	}
	var busy []*run
	for _, r := range rs.runs {
		if !r.mu.TryLock() {
			busy = append(busy, r)
		} else if err := index(r); err != nil {
			return err
		}
	}
	for _, r := range busy {
		r.mu.Lock()
		if err := index(r); err != nil {
			return err
		}
	}
	return nil
}

// writeDirectory notes the two indexed offsets around each boundary. To find the very place would take a read of the
// run for each, which on disk costs more than the merge. So readers get a little more than their range, and cut it.
func (r *run) writeDirectory(t *task.Task, boundaries [][]byte, partitions int, directory *spill.Writer, buffer []byte) error {
	index := cursor{buffer: buffer[:min(len(buffer), maxCursor)], rest: r.index}
	err := cmp.Or(index.advance(t.Pages), t.Poll())
	offsets := make([]int64, 2, 2*(partitions+1))
	var before int64
	for _, boundary := range boundaries {
		for err == nil && !index.done && bytes.Compare(index.Key, boundary) < 0 {
			before = offsetIn(index.Value)
			err = index.advance(t.Pages)
		}
		if err != nil {
			return err
		}
		after := r.end
		if !index.done {
			after = offsetIn(index.Value)
		}
		offsets = append(offsets, before, after)
	}
	for len(offsets) < cap(offsets) {
		offsets = append(offsets, r.end)
	}
	err = cmp.Or(err, writeOffsets(directory, offsets))
	blob, closeErr := directory.Close()
	if err = cmp.Or(err, closeErr); err == nil {
		r.directory = blob
	}
	return err
}
