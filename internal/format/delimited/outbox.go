package delimited

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// outbox sends a reader's rows in batches. A row's place is its line among the scanner's.
type outbox struct {
	// The rows of the general parser wait in values: count of them, made of so many bytes.
	values           batch.Vector
	count, bytes     int
	positions, lines []int64
	out              batch.Batch
	isSending        bool
}

// nextRow returns where the general parser is to store a row.
func (r *reader) nextRow() schema.Ref {
	if r.positions == nil {
		const assumedRow = 16
		n := min(batchRows, batch.Capacity(r.target.Shape.Go.Size()), 1+int(max(0, r.Size)/assumedRow))
		r.values, r.positions, r.lines = batch.NewVector(r.target.Shape.Go, n), make([]int64, n), make([]int64, n)
	}
	return r.values.At(int32(r.count))
}

// add takes that row, which was made of so many bytes.
func (r *reader) add(bytes int) error {
	r.positions[r.count], r.lines[r.count] = r.position, r.linesPassed
	r.count++
	r.bytes += bytes
	if r.count < len(r.positions) && r.bytes < batch.Bytes {
		return nil
	}
	return r.flush()
}

// flush sends the rows that wait.
func (r *reader) flush() error {
	if r.count == 0 {
		return nil
	}
	err := r.send(r.values, r.positions, r.lines, batch.Range(0, r.count))
	for i := 0; r.bytes > 2*batch.Bytes && i < r.count && r.target.Shape.Schema == nil; i++ { // A large value must not linger.
		r.target.Shape.Root.Clear(r.values.At(int32(i)))
	}
	r.count, r.bytes = 0, 0
	return err
}

func (r *reader) send(values batch.Vector, positions, lines []int64, rows []int32) error {
	r.out, r.isSending = batch.Batch{Keys: batch.VectorOf(positions), Values: values, Rows: rows, Places: lines}, true
	err := r.step.SendBatch(&r.out)
	r.isSending = false
	return err
}
