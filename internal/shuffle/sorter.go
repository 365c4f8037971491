package shuffle

import (
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

// loadStep is how much is read before it is scanned, while it is in the cache.
const loadStep = 128 << 10

// Sorter sorts any number of records stably within one share of a task's workspace.
type Sorter struct {
	step    *task.Step
	buffer  buffer
	staging []byte
	store   *spill.Store
	sorted  []segment
}

// NewSorter takes a share of the step's task.
func NewSorter(step *task.Step) *Sorter {
	staging, region := step.Task.Share()
	return &Sorter{step: step, staging: staging, buffer: newBuffer(region, 1, sortOverhead)}
}

// Add copies a record in. No key may be a prefix of another.
func (s *Sorter) Add(r Record) error {
	size := r.size()
	tooLarge := s.buffer.tooLarge(size)
	if tooLarge || !s.buffer.fits(size) {
		if err := s.flush(); err != nil {
			return err
		}
	}
	if !tooLarge {
		s.buffer.add(r)
		return nil
	}
	if err := s.step.Task.AllowRecord(size); err != nil {
		return err
	}
	return s.keep(&single{r})
}

// StreamOf returns the Stream of one record.
func StreamOf(r Record) Stream { return &single{r} }

// single is a Stream of one record.
type single []Record

func (s *single) Next() ([]Record, error) {
	batch := *s
	*s = nil
	return batch, nil
}

// load copies in a segment's records, without looking at more than their headers.
func (s *Sorter) load(from segment) error {
	b, t := &s.buffer, s.step.Task
	for step := loadStep; from.start < from.end; {
		if err := t.Poll(); err != nil {
			return err
		}
		chunk := b.bytes[b.used:]
		chunk = chunk[:min(int64(min(step, len(chunk))), from.end-from.start)]
		if err := from.blob.ReadAt(chunk, from.start, t.Pages); err != nil {
			return err
		}
		before := b.used
		size := b.takeWhole(len(chunk))
		from.start += int64(b.used - before)
		step = max(loadStep, size)
		if b.fits(max(size, longHeader)) {
			continue
		}
		if err := s.flush(); err != nil {
			return err
		}
		if !b.fits(size) { // It is a sorted segment where it lies.
			s.sorted = append(s.sorted, segment{blob: from.blob, start: from.start, end: from.start + int64(size), largest: size})
			from.start += int64(size)
		}
	}
	return nil
}

func (s *Sorter) flush() error {
	if s.buffer.count == 0 {
		return nil
	}
	defer s.buffer.reset()
	return s.keep(s.buffer.sorted())
}

func (s *Sorter) keep(records Stream) error {
	if s.store == nil {
		s.store = s.step.Task.NewStore()
	}
	sorted, err := writeSegment(s.step, &segmentWriter{blob: s.store.NewWriter(s.staging, s.step.Task.Pages)}, records)
	s.sorted = append(s.sorted, sorted)
	return err
}

// Stream returns everything in key order. Nothing may be added afterwards.
func (s *Sorter) Stream() (Stream, error) {
	if len(s.sorted) == 0 {
		return s.buffer.sorted(), nil
	}
	if err := s.flush(); err != nil {
		return nil, err
	}
	return merge(s.step, s.sorted, s.staging, s.buffer.bytes)
}

// Drain passes everything to visit, in key order.
func (s *Sorter) Drain(visit func(Record) error) error {
	stream, err := s.Stream()
	if err != nil {
		return err
	}
	return drain(s.step.Task, stream, visit)
}

// Free releases what has spilled, before the task ends.
func (s *Sorter) Free() {
	if s.store != nil {
		s.store.Free()
	}
}
