package shuffle

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

// Spool keeps records in the order they came, in a store.
type Spool struct {
	writer  segmentWriter
	segment segment
}

// NewSpool returns an empty spool. Its buffers are in use until Close.
func NewSpool(store *spill.Store, buffer, pages []byte) *Spool {
	// Unsorted keys share nothing worth tracking.
	return &Spool{writer: segmentWriter{blob: store.NewWriter(buffer, pages), started: true}}
}

// Add appends a record.
func (s *Spool) Add(r Record) error { return s.writer.write(r) }

// Size returns the bytes added.
func (s *Spool) Size() int64 { return s.writer.blob.Size() }

// Close ends the writing and counts a spill in figures.
func (s *Spool) Close(figures *task.Figures) (err error) {
	s.segment, err = s.writer.close()
	figures.CountSpill(s.segment.blob.Spilled())
	return err
}

// BufferSize returns the least buffer that Replay needs.
func (s *Spool) BufferSize() int { return s.segment.need() }

// Reader returns a function that gives each record in turn, and then nil. It allocates if buffer is too small.
func (s *Spool) Reader(buffer, pages []byte) func() (*Record, error) {
	if len(buffer) < s.BufferSize() {
		buffer = make([]byte, s.BufferSize())
	}
	c := &cursor{buffer: buffer, rest: s.segment}
	return func() (*Record, error) {
		if err := c.advance(pages); err != nil || c.done {
			return nil, err
		}
		return &c.Record, nil
	}
}

// Replay passes each record to visit.
func (s *Spool) Replay(buffer, pages []byte, visit func(Record) error) error {
	for next := s.Reader(buffer, pages); ; {
		r, err := next()
		if r == nil {
			return err
		}
		if err := visit(*r); err != nil {
			return err
		}
	}
}

// Records returns what was added, once the spool is closed.
func (s *Spool) Records(t *task.Task, buffer []byte) Records {
	room := make([]Record, min(batch.Max, 1+s.segment.end/shortHeader))
	return func(visit func([]Record) error) error { return s.segment.scan(t, buffer, room, visit) }
}
