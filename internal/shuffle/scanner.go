package shuffle

import (
	"sort"

	"github.com/mr2/mr2/internal/base/memory"
)

// AppendStored appends a record as runs and blocks hold it.
func AppendStored(dst []byte, r Record) []byte {
	return append(append(appendHeader(dst, r), r.Key...), r.Value...)
}

// NextStored returns the first of some stored records, and those after it.
func NextStored(stored []byte) (Record, []byte) {
	header, key, value := sizesAt(memory.SpanOf(stored), 0)
	return Record{stored[header : header+key], stored[header+key : header+key+value]}, stored[header+key+value:]
}

// Scanner reads one writer's records, by partition and then in the order that ties must keep.
// Those for sampled ranges come in that order alone.
type Scanner struct {
	Record
	// Partition is that of the record, once Seal has fixed any sampled ranges.
	Partition int

	intake     *Intake
	boundaries [][]byte
	runs       []*run
	cursor     cursor
	pages      []byte
	// next counts segments, run by run within each partition.
	next int
}

const scanBuffer = 64 << 10

// Scan returns the scanner of one of the Outputs.
func (rs *Runs) Scan(output int) *Scanner { return rs.Outputs[output].scan(rs.boundaries) }

// TaskOf returns which task reads a partition, once the runs are sealed.
func (rs *Runs) TaskOf(partition int) int {
	return sort.Search(len(rs.slices), func(i int) bool { return rs.slices[i].To > partition })
}

func (o Output) scan(boundaries [][]byte) *Scanner {
	s := &Scanner{intake: o.intake, boundaries: boundaries, runs: o.runs, pages: make([]byte, scanBuffer)}
	size := scanBuffer
	for _, r := range s.runs {
		size = max(size, r.largest)
	}
	s.cursor.buffer = make([]byte, size, size+memory.Slack)
	return s
}

// Next moves to the next record, and reports whether there is one.
func (s *Scanner) Next() (ok bool, err error) {
	e, c := s.intake, &s.cursor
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
		if c.rest, err = s.runs[s.next%len(s.runs)].partitions(s.Partition, s.Partition+1, s.pages); err != nil {
			return false, err
		}
		s.next++
	}
	s.Record = c.Record
	if e.Sampled {
		s.Partition = rangeOf(s.boundaries, s.Key)
	}
	return true, nil
}
