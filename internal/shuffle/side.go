package shuffle

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/task"
)

// Records passes some records to visit, a batch at a time and always in one order. It can be called again.
type Records func(visit func([]Record) error) error

// Side is the unsorted records of one of a shuffle's sides. Those with equal keys are in input order.
type Side struct {
	runs       []*run
	partitions int
	// boundaries are set if they were sampled.
	boundaries [][]byte
}

// Side returns one that is complete. The other may still be written.
func (rs *Runs) Side(side int) Side {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	runs := rs.runs
	if runs == nil {
		runs = runsOf(rs.Outputs)
	}
	return Side{lo.Filter(runs, func(r *run, _ int) bool { return r.side == side }), rs.Partitions, rs.boundaries}
}

// Partitions returns how many it has.
func (s Side) Partitions() int { return s.partitions }

// Divide cuts it into consecutive parts of about one size, as many as most if each is worth a core. Only All may read them.
func (s Side) Divide(most int, worthACore int64) []Side {
	total := lo.SumBy(s.runs, func(r *run) int64 { return r.end })
	parts := slices.Repeat([]Side{{partitions: s.partitions}}, int(max(1, min(int64(most), total/worthACore))))
	var passed int64
	for _, r := range s.runs {
		part := &parts[(passed+r.end/2)*int64(len(parts))/(total+1)]
		part.runs, passed = append(part.runs, r), passed+r.end
	}
	return parts
}

// IsEmpty reports whether a slice has no records.
func (s Side) IsEmpty(t *task.Task, slice Slice) (bool, error) {
	for _, r := range s.runs {
		if found, err := r.partitions(slice.From, slice.To, t.Pages); err != nil || found.end > found.start {
			return false, err
		}
	}
	return true, nil
}

// All returns the records of every partition, which a task reads through a buffer.
func (s Side) All(t *task.Task, buffer []byte) Records {
	return s.Part(t, buffer, Slice{To: s.partitions}, new(int64))
}

// Part returns the records of a slice, and adds their size to bytes. They are in input order if that has one partition.
func (s Side) Part(t *task.Task, buffer []byte, slice Slice, bytes *int64) Records {
	var segments []segment
	var size int64
	for _, r := range s.runs {
		found, err := r.partitions(slice.From, slice.To, t.Pages)
		if err != nil {
			return func(func([]Record) error) error { return err }
		} else if found.end > found.start {
			segments, size = append(segments, found), size+found.end-found.start
			*bytes -= found.overlap
		}
	}
	// A part has the records that start in its share of the bytes.
	parts := int64(max(1, slice.Parts))
	from, to := size*int64(slice.Part)/parts, size*int64(slice.Part+1)/parts
	*bytes += to - from
	records := make([]Record, min(batch.Max, size/shortHeader))
	return func(visit func([]Record) error) (err error) {
		if s.boundaries != nil {
			visit = keysOf(s.boundaries, slice).filter(visit)
		}
		var at int64
		for i := 0; i < len(segments) && err == nil && at < to; i++ {
			s := segments[i]
			end := at + s.end - s.start
			switch {
			case end <= from:
			case at >= from && end <= to:
				err = s.scan(t, buffer, records, visit)
			default:
				err = s.scan(t, buffer, records, between(from-at, to-at, visit))
			}
			at += s.end - s.start
		}
		return err
	}
}

// between passes on the records that start from one offset and before another.
func between(from, to int64, visit func([]Record) error) func([]Record) error {
	var at int64
	return func(records []Record) error {
		within := records[:0]
		for _, r := range records {
			if at >= from && at < to {
				within = append(within, r)
			}
			at += int64(r.size())
		}
		if len(within) == 0 {
			return nil
		}
		return visit(within)
	}
}

// scan reads a segment through a buffer, as many records at a time as room has.
func (s segment) scan(t *task.Task, buffer []byte, room []Record, visit func([]Record) error) error {
	buffer, err := bufferFor(t, &s, buffer[:min(len(buffer), max(s.need(), maxCursor))])
	if err = cmp.Or(err, allowLargest(t, s.largest)); err != nil {
		return err
	}
	for c := (cursor{buffer: buffer, rest: s}); ; {
		if err := cmp.Or(c.advance(t.Pages), t.Poll()); err != nil || c.done {
			return err
		}
		room[0] = c.Record
		if err := visit(room[:1+c.parseInto(room[1:])]); err != nil {
			return err
		}
	}
}

// RecordsOf returns the records of a stream, which can be read only once.
func RecordsOf(stream Stream) Records {
	return func(visit func([]Record) error) error {
		for {
			records, err := stream.Next()
			if err != nil || len(records) == 0 {
				return err
			} else if err := visit(records); err != nil {
				return err
			}
		}
	}
}

// Reader takes a stream's records one at a time.
type Reader struct {
	Stream Stream
	// Record is the next one, after Peek.
	Record
	Err   error
	batch []Record
	ended bool
}

// Peek reports whether there is another record.
func (r *Reader) Peek() bool {
	if len(r.batch) == 0 && !r.ended {
		r.batch, r.Err = r.Stream.Next()
		r.ended = r.Err != nil || len(r.batch) == 0
	}
	if !r.ended {
		r.Record = r.batch[0]
	}
	return !r.ended
}

// Skip takes the record that Peek found.
func (r *Reader) Skip() { r.batch = r.batch[1:] }
