package shuffle

import (
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/task"
)

// Sorted is a shuffle that someone else has sorted.
type Sorted interface {
	// Partition returns the records of partition step.Index.
	Partition(step *task.Step) Stream
	Free()
}

// Replace frees the runs, and has readers read sorted in their place.
func (e *Exchange) Replace(sorted Sorted) {
	e.Free()
	e.sorted = sorted
}

// AppendStored appends a record as runs and blocks hold it.
func AppendStored(dst []byte, r Record) []byte {
	return append(append(appendHeader(dst, r), r.Key...), r.Value...)
}

// CutStored returns the first of some stored records, and those after it.
func CutStored(stored []byte) (Record, []byte) {
	header, key, value := sizesAt(memory.SpanOf(stored), 0)
	return Record{stored[header : header+key], stored[header+key : header+key+value]}, stored[header+key+value:]
}

// Writers returns how many writers a sealed exchange has had.
func (e *Exchange) Writers() int { return len(e.outputs) }

// Scanner reads one writer's records, by partition and then in the order that ties must keep.
// Those for sampled ranges come in that order alone.
type Scanner struct {
	Record
	// Partition is that of the record, once Seal has fixed any sampled ranges.
	Partition int

	exchange *Exchange
	runs     []*run
	cursor   cursor
	pages    []byte
	// next counts segments, run by run within each partition.
	next int
}

const scanBuffer = 64 << 10

// NewScanner returns the scanner of one of the Writers, who are in input order after Seal.
func (e *Exchange) NewScanner(writer int) *Scanner {
	s := &Scanner{exchange: e, runs: e.outputs[writer].runs, pages: make([]byte, scanBuffer)}
	size := scanBuffer
	for _, r := range s.runs {
		size = max(size, r.largest)
	}
	s.cursor.buffer = make([]byte, size, size+memory.Slack)
	return s
}

// Next moves to the next record, and reports whether there is one.
func (s *Scanner) Next() (ok bool, err error) {
	e, c := s.exchange, &s.cursor
	for !c.parse() {
		if c.rest.start < c.rest.end {
			if err := c.advance(s.pages); err != nil {
				return false, err
			}
			break
		}
		if s.next == len(s.runs)*e.Partitions || e.Sampled && s.next == len(s.runs) {
			return false, nil
		}
		s.Partition = s.next / len(s.runs)
		if c.rest, err = s.runs[s.next%len(s.runs)].partition(s.Partition, s.pages); err != nil {
			return false, err
		}
		s.next++
	}
	if s.Record = c.Record; e.Sampled {
		s.Partition = rangeOf(e.boundaries, s.Key)
	}
	return true, nil
}
