package shuffle

import (
	"bytes"
	"sort"

	"github.com/samber/lo"
)

// keyRange has the keys from one boundary and before another. Either is nil if there is none.
type keyRange struct{ from, to []byte }

func keysOf(boundaries [][]byte, slice Slice) (keys keyRange) {
	if slice.From > 0 {
		keys.from = lo.NthOrEmpty(boundaries, slice.From-1)
	}
	keys.to = lo.NthOrEmpty(boundaries, slice.To-1)
	return keys
}

// cut returns those of some sorted records that are in the range, and whether any lie past it.
func (k keyRange) cut(records []Record) (within []Record, isPast bool) {
	find := func(boundary []byte) int {
		return sort.Search(len(records), func(i int) bool { return bytes.Compare(records[i].Key, boundary) >= 0 })
	}
	start, end := 0, len(records)
	if end > 0 && bytes.Compare(records[0].Key, k.from) < 0 {
		start = find(k.from)
	}
	if end > 0 && k.to != nil && bytes.Compare(records[end-1].Key, k.to) >= 0 {
		end = find(k.to)
	}
	return records[start:end], end < len(records)
}

// filter passes on the records in the range, of batches that are each sorted.
func (k keyRange) filter(visit func([]Record) error) func([]Record) error {
	return func(records []Record) error {
		if within, _ := k.cut(records); len(within) > 0 {
			return visit(within)
		}
		return nil
	}
}

// cutStream is the part of a stream that is in a range.
type cutStream struct {
	whole    Stream
	keys     keyRange
	hasEnded bool
}

// Next implements Stream.
func (s *cutStream) Next() (records []Record, err error) {
	for len(records) == 0 && !s.hasEnded {
		if records, err = s.whole.Next(); err != nil || len(records) == 0 {
			return nil, err
		}
		records, s.hasEnded = s.keys.cut(records)
	}
	return records, nil
}
