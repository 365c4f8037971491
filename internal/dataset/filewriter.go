package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// fileWriter writes one file at a time.
type fileWriter struct {
	*Destination
	step    *task.Step
	encoder Encoder
	bases   Bases

	files  []task.StagedFile
	staged []*commit.File
	file   *commit.File // the last of files, while it is open
	hash   *xxh3.Hasher
	twin   io.WriteCloser // a checkpoint's copy of it
	rows   int64
}

func (w *fileWriter) begin(partition []task.PartitionValue) error {
	name, err := w.Name(partition, w.step.Index)
	if err != nil {
		return err
	}
	for rest := name; rest != "."; rest = filepath.Dir(rest) {
		if element := filepath.Base(rest); len(element) > MaxNameLength {
			return fmt.Errorf("a key is too long for a file name: %.60q... has %d bytes once escaped, and the limit is %d",
				element, len(element), MaxNameLength)
		}
	}
	if w.file, err = w.Output.Create(name); err != nil {
		return err
	}
	w.files, w.rows = append(w.files, task.StagedFile{Name: name, Attempt: w.Output.Attempt, Partition: partition}), 0
	w.staged = append(w.staged, w.file)
	keep := w.step.Task.KeepFile
	if w.Record != nil || keep != nil {
		w.hash = xxh3.New()
	}
	if keep != nil {
		if w.files[len(w.files)-1].Kept, w.twin, err = keep(w.Output.Staged(name)); err != nil {
			return err
		}
	}
	return w.encoder.Begin(w)
}

// Write takes the encoder's bytes.
func (w *fileWriter) Write(p []byte) (int, error) {
	if w.hash != nil {
		_, _ = w.hash.Write(p) // A hash cannot fail.
	}
	w.files[len(w.files)-1].Size += int64(len(p))
	w.step.BytesOut += int64(len(p))
	if w.twin != nil {
		if n, err := w.twin.Write(p); err != nil {
			return n, err
		}
	}
	return w.file.Write(p)
}

func (w *fileWriter) closeTwin() {
	if w.twin != nil {
		_, w.twin = w.twin.Close(), nil // Whoever needs it verifies it.
	}
}

func (w *fileWriter) Accept(key, value schema.Ref) error {
	if w.file == nil {
		if err := w.begin(nil); err != nil {
			return err
		}
	}
	w.rows++
	if w.Bound != nil {
		file := &w.files[len(w.files)-1]
		file.Last = w.Bound(file.Last[:0], value)
		if w.rows == 1 {
			file.First = bytes.Clone(file.Last)
		}
	}
	w.bases[0], w.bases[1] = w.Key.Base(key), w.Value.Base(value)
	return w.encoder.Write(&w.bases)
}

// writeBatch is Accept for each row.
func (w *fileWriter) writeBatch(b *batch.Batch) error {
	const worthABatch = 8
	encoder, takesBatches := w.encoder.(BatchEncoder)
	if !takesBatches || len(b.Rows) < worthABatch || w.Bound != nil || w.Key.Schema != nil || w.Value.Schema != nil {
		return w.step.Task.Deliver(w, b)
	}
	if w.file == nil {
		if err := w.begin(nil); err != nil {
			return err
		}
	}
	w.rows += int64(len(b.Rows))
	bad, err := encoder.WriteBatch(b)
	if err != nil {
		w.step.Task.Place = b.Places[bad]
	}
	return err
}

// wholeWriter writes all of a task's rows to one file.
type wholeWriter struct{ *fileWriter }

func (w wholeWriter) AcceptBatch(b *batch.Batch) error { return w.writeBatch(b) }

func (w *fileWriter) Close() (task.Part, error) {
	isFixed := w.step.Stage.FixedTasks
	if w.files == nil && len(w.Levels) == 0 && (isFixed || w.step.Index == 0 && w.Record == nil) { // A catalog needs no file to list none.
		if err := w.begin(nil); err != nil {
			return task.Part{}, err
		}
		w.files[0].IsPlaceholder = !isFixed
	}
	err := w.endFile()
	return task.Part{Files: w.files}, err
}

func (w *fileWriter) endFile() error {
	if w.file == nil {
		return nil
	}
	if err := w.encoder.End(); err != nil {
		return err
	}
	last := &w.files[len(w.files)-1]
	last.Rows = w.rows
	if w.hash != nil {
		last.Checksum = w.hash.Sum64()
	}
	if measurer, ok := w.encoder.(Measurer); ok {
		last.Columns = measurer.Statistics()
	}
	w.closeTwin()
	w.file.Finish()
	w.file = nil
	return nil
}

func (w *fileWriter) Discard() (err error) {
	w.closeTwin()
	for _, file := range w.staged {
		file.Abandon()
		if w.Context.Err() == nil { // A failed job drops all staging.
			err = errors.Join(err, file.Unstage())
		}
	}
	return err
}
