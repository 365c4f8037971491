package join

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Store takes the rows of a side into the join's shuffle, without those that cannot matter.
type Store struct {
	*Spec
	side   int
	writer *shuffle.Writer
	// filter, if set, has the other side's keys.
	filter  *sieve
	step    *task.Step
	scratch scratch
	kept    batch.Batch
}

// NewStore counts in step what its filter drops.
func NewStore(spec *Spec, step *task.Step, side int, writer *shuffle.Writer, filter *Filter) *Store {
	s := &Store{Spec: spec, side: side, writer: writer, step: step}
	if filter != nil {
		s.filter = &sieve{Filter: filter}
	}
	return s
}

// Write takes a batch.
func (s *Store) Write(b *batch.Batch) error {
	rows := s.matchable(s.scratch.candidates(), b.Keys, b.Rows)
	if s.filter != nil {
		before := len(rows)
		rows = s.filter.keep(s.Key, b.Keys, rows, &s.scratch)
		s.step.Dropped += int64(before - len(rows))
	}
	if len(rows) == len(b.Rows) || !s.Kind.KeepsUnmatched(s.side) {
		s.kept, s.writer.Tag = *b, mayMatch
		s.kept.Rows = rows
		return s.writer.AcceptBatch(&s.kept)
	}
	for _, row := range b.Rows {
		s.writer.Tag = matchless
		if len(rows) > 0 && rows[0] == row {
			s.writer.Tag, rows = mayMatch, rows[1:]
		}
		s.step.Task.Place = b.Places[row]
		if err := s.writer.Accept(b.Keys.At(row), b.Values.At(row)); err != nil {
			return err
		}
	}
	return nil
}

// scratch is one task's room for looking up a batch.
type scratch struct {
	keys     hashtable.Keys
	integers [batch.Max]int64
	values   [batch.Max]schema.Ref
	isNew    [batch.Max]bool
	// hits are the rows that were found, and heads what the table has for each.
	hits, heads, rows [batch.Max]int32
	offsets           [batch.Max]uint32
}

func (s *scratch) candidates() []int32 { return s.rows[:0] }

// setKeys makes the keys those of the records that can match, and returns those records.
func (s *scratch) setKeys(records []shuffle.Record) []shuffle.Record {
	s.keys.Reset()
	kept := records[:0]
	for _, r := range records {
		if r.Value[0] == mayMatch {
			s.keys.AddEncoded(r.Key)
			kept = append(kept, r)
		}
	}
	return kept
}

// findInBits sets hits to the rows whose shifted integers have their bits set, counting from least, and heads to the numbers of those bits.
// It returns how many there are.
func (s *scratch) findInBits(key *codec.Key, keys batch.Vector, rows []int32, words []uint64, least int64, shift shift) int {
	integers := key.Integers(s.integers[:], keys, rows)
	var n uint64
	for _, row := range rows {
		at := uint64(shift.of(*batch.At[int64](integers, row)) - least)
		s.hits[n%batch.Max] = row
		if at/64 < uint64(len(words)) {
			n += words[at/64] >> (at % 64) & 1
		}
	}
	for i, row := range s.hits[:n] {
		s.heads[i] = int32(shift.of(*batch.At[int64](integers, row)) - least)
	}
	return int(n)
}
