package join

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
)

// sorting is the matcher for a build side that has no room for a table.
//
//  1. The probe side's rows wait in a spool, and each key goes to a sorter with its row's number.
//  2. The build side's rows follow them into the sorter, except those that a small filter rules out.
//  3. Within a key the sorter so gives the numbers first, and then the build rows. Each pair goes to a second sorter, by number.
//  4. That is merged with the spool, which puts the matches in the order that a table would have given.
//
// The rows of the remainder go to the second sorter too, numbered after all others.
type sorting struct {
	matching
	rows           *shuffle.Spool
	buffer         []byte
	byKey, byRow   *shuffle.Sorter
	numbers        *shuffle.Held
	seen           Filter
	keys           hashtable.Keys
	count          uint64
	encoded, value []byte
	store          *spill.Store
}

// sortingShares and sortingBuffers are what newSorting takes from its task.
const sortingShares, sortingBuffers = 3, 2

// The first byte of a value in the first sorter.
const (
	probeRow = iota
	markedKey
	buildRow
)

const (
	numberSize   = 8
	firstOfBuild = 1 << 63
)

func newSorting(m matching) *sorting {
	t := m.step.Task
	s := &sorting{matching: m, buffer: t.Buffer(), seen: Filter{Words: memory.As[uint64](t.Buffer())}}
	clear(s.seen.Words)
	s.store = t.NewStore()
	s.rows = shuffle.NewSpool(s.store, s.buffer, t.Pages)
	s.byKey, s.byRow, s.numbers = shuffle.NewSorter(m.step), shuffle.NewSorter(m.step), shuffle.NewHeld(m.step)
	return s
}

func (s *sorting) mark(keys batch.Vector, candidates []int32) error {
	s.keys.Set(s.Key, keys, candidates)
	s.seen.add(&s.keys)
	for i := range candidates {
		if err := s.byKey.Add(shuffle.Record{Key: s.keys.Encoded(i), Value: []byte{markedKey}}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorting) probe(b *batch.Batch, candidates []int32) error {
	if !s.emitsProbed() {
		return s.mark(b.Keys, candidates)
	}
	s.keys.Set(s.Key, b.Keys, candidates)
	s.seen.add(&s.keys)
	for _, row := range b.Rows {
		s.encoded = s.Key.Append(s.encoded[:0], b.Keys.At(row))
		if len(candidates) > 0 && candidates[0] == row {
			candidates = candidates[1:]
			s.value = binary.BigEndian.AppendUint64(append(s.value[:0], probeRow), s.count)
			if err := s.byKey.Add(shuffle.Record{Key: s.encoded, Value: s.value}); err != nil {
				return err
			}
		}
		s.value = codec.AppendValue(s.Values[1-s.build], append(s.value[:0], mayMatch), b.Values.At(row))
		if err := s.rows.Add(shuffle.Record{Key: s.encoded, Value: s.value}); err != nil {
			return err
		}
		s.count++
	}
	return nil
}

func (s *sorting) finish(withRemainder bool) error {
	defer func() {
		s.store.Free()
		s.byKey.Free()
		s.byRow.Free()
		s.numbers.Reset()
	}()
	withRemainder = withRemainder && s.Kind.HasRemainder(s.build)
	if err := s.rows.Close(&s.step.Figures); err != nil {
		return err
	}
	if err := s.addBuildRows(withRemainder); err != nil {
		return err
	}
	if err := s.pair(withRemainder); err != nil {
		return err
	}
	stream, err := s.byRow.Stream()
	if err != nil {
		return err
	}
	matches := &shuffle.Reader{Stream: stream}
	if err := s.emitProbed(matches); err != nil {
		return err
	}
	return s.emitRemainder(matches)
}

// addBuildRows gives each its number, and then its stored value.
func (s *sorting) addBuildRows(withRemainder bool) error {
	number := uint64(firstOfBuild)
	return s.records(func(records []shuffle.Record) (err error) {
		s.keys.Reset()
		for _, r := range records {
			s.keys.AddEncoded(r.Key)
		}
		for i := 0; i < len(records) && err == nil; i++ {
			r := records[i]
			number++
			switch {
			case r.Value[0] == mayMatch && s.seen.mayHave(&s.keys, i):
				s.value = append(binary.BigEndian.AppendUint64(append(s.value[:0], buildRow), number), r.Value...)
				err = s.byKey.Add(shuffle.Record{Key: r.Key, Value: s.value})
			case withRemainder && s.inRemainder(false):
				err = s.addToRemainder(number, r)
			}
		}
		return err
	})
}

func (s *sorting) addToRemainder(number uint64, r shuffle.Record) error {
	s.value = shuffle.AppendStored(s.value[:0], r)
	return s.byRow.Add(shuffle.Record{Key: binary.BigEndian.AppendUint64(s.encoded[:0], number), Value: s.value})
}

// pair walks the keys.
func (s *sorting) pair(withRemainder bool) error {
	var key []byte
	var isProbed, hasMatched bool
	return s.byKey.Drain(func(r shuffle.Record) error {
		if !bytes.Equal(r.Key, key) {
			key, isProbed, hasMatched = append(key[:0], r.Key...), false, false
			s.numbers.Reset()
		}
		if r.Value[0] != buildRow {
			isProbed = true
			if r.Value[0] == markedKey {
				return nil
			}
			return s.numbers.Add(r.Value[1:])
		}
		number, stored := binary.BigEndian.Uint64(r.Value[1:]), r.Value[1+numberSize:]
		var err error
		if isProbed && !hasMatched && s.onMatch != nil {
			err = s.onMatch(key)
		}
		if err == nil && withRemainder && s.inRemainder(isProbed) {
			err = s.addToRemainder(number, shuffle.Record{Key: key, Value: stored})
		}
		if err == nil && (s.Kind.emitsPairs() || !hasMatched) {
			err = s.numbers.Each(func(row []byte) error {
				return cmp.Or(s.byRow.Add(shuffle.Record{Key: row, Value: stored[1:]}), s.step.Task.Poll())
			})
		}
		hasMatched = isProbed
		return err
	})
}

func (s *sorting) emitProbed(matches *shuffle.Reader) error {
	side := 1 - s.build
	out, number := newOutput(s.Spec, s.step, side, s.emit), uint64(0)
	return newDecoder(s.Spec, s.step, side).each(s.rows.Records(s.step.Task, s.buffer), true, func(b *batch.Batch, _ []int32) (err error) {
		out.begin(b, s.Kind.emitsPairs())
		for i := 0; i < len(b.Rows) && err == nil; i++ {
			row, hasMatched := b.Rows[i], false
			for err == nil && matches.Peek() && binary.BigEndian.Uint64(matches.Key) == number {
				hasMatched = true
				if s.Kind.emitsPairs() {
					err = out.addEncoded(row, matches.Value)
				}
				matches.Skip()
			}
			if err == nil && (hasMatched && s.Kind == Semi || !hasMatched && s.Kind.KeepsUnmatched(side)) {
				err = out.add(row, NoRow)
			}
			number++
		}
		if err = cmp.Or(err, matches.Err); err != nil {
			return err
		}
		return out.flush()
	})
}

func (s *sorting) emitRemainder(matches *shuffle.Reader) error {
	if !matches.Peek() {
		return matches.Err
	}
	rest := func(visit func([]shuffle.Record) error) error {
		one := make([]shuffle.Record, 1)
		for ; matches.Peek(); matches.Skip() {
			one[0], _ = shuffle.NextStored(matches.Value)
			if err := visit(one); err != nil {
				return err
			}
		}
		return matches.Err
	}
	out := newOutput(s.Spec, s.step, s.build, s.emit)
	return newDecoder(s.Spec, s.step, s.build).each(rest, true, func(b *batch.Batch, _ []int32) error {
		out.begin(b, false)
		for _, row := range b.Rows {
			if err := out.add(row, NoRow); err != nil {
				return err
			}
		}
		return out.flush()
	})
}
