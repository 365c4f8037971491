package lake

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

const (
	// insertsPerTask is about how many bytes of new rows go to one file of each partition.
	insertsPerTask = 128 << 20
	// editsPerTask is how many bytes of small files one task copies. A task writes a file for each partition that its rows move to.
	editsPerTask = 16 << 20
)

// Rewrite merges the changes into the table, in four steps that all spill:
//
//  1. The changes' keys give bounds, which rule out files by their statistics, and a Bloom filter.
//  2. The other files' key columns are read. A row that passes the filter is a hit.
//  3. Changes and hits are sorted by key. Each key's last change becomes an edit of each of its hits, or else an insert.
//  4. Each file that has edits is copied with them, and the inserts are written.
func (u *upsert) Rewrite() error {
	if err := u.merge(); err != nil {
		return fmt.Errorf("the Iceberg table %s: %w", u.w.Name, err)
	}
	return nil
}

func (u *upsert) merge() error {
	w := u.w
	if _, err := w.beginRewrite(); err != nil {
		return err
	}
	changes := lo.Map(slices.Sorted(maps.Keys(u.changes)), func(index, _ int) spooled { return u.changes[index] })
	count := lo.SumBy(changes, func(s spooled) int64 { return s.count })
	if count == 0 {
		return nil
	}
	// The filter is shared, so each task that uses it counts it as its own.
	keys := make(bloomFilter, min(count/2+1, w.job.Pool.Workspace()/64))
	need := pool.Need{Buffers: 1, Heap: 8 * int64(len(keys))}
	if err := w.job.Parallel(1, need, func(t *task.Task, _ int) error { return u.survey(t, changes, keys) }); err != nil {
		return err
	}
	candidates, err := w.findCandidates(w.rewrite.filter)
	if err != nil {
		return err
	}
	if err := w.checkReads(w.job.Context); err != nil {
		return err
	}
	hits, err := u.findHits(candidates, keys, need)
	if err != nil {
		return err
	}
	var m *matcher
	err = w.job.Parallel(1, pool.Need{Buffers: 2, Shares: 2}, func(t *task.Task, _ int) error {
		m = &matcher{step: t.Current, store: u.newStore(), buffer: t.Buffer(), edits: map[int]*shuffle.Spool{}}
		return m.match(slices.Concat(changes, hits))
	})
	if err != nil {
		return err
	}
	return u.apply(candidates, m)
}

// bloomFilter sets three bits of one word for each key.
type bloomFilter []uint64

func (f bloomFilter) locate(key []byte) (word *uint64, bits uint64) {
	hash := xxh3.Hash(key)
	return &f[(hash>>32)*uint64(len(f))>>32], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func replay(t *task.Task, all []spooled, visit func(shuffle.Record) error) error {
	buffer := t.Buffer()
	for _, s := range all {
		if s.count == 0 {
			continue
		}
		err := s.Replay(buffer, t.Pages, func(r shuffle.Record) error {
			if err := t.Poll(); err != nil {
				return err
			}
			return visit(r)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// survey fills the Bloom filter, and sets the rewrite's filter to the bounds of each key column.
func (u *upsert) survey(t *task.Task, changes []spooled, keys bloomFilter) error {
	types := u.keyRows.To.Cells
	least, greatest := make([]schema.Cell, len(types)), make([]schema.Cell, len(types))
	var change schema.Row
	err := replay(t, changes, func(r shuffle.Record) error {
		word, bits := keys.locate(r.Key)
		*word |= bits
		codec.DecodeValue(u.shape, r.Value[1:], schema.RefOf(&change), &t.Arena)
		for i, place := range u.keyPlaces {
			cell := change.Cell(place)
			if least[i].IsNull() || isLess(types[i], cell, &least[i]) {
				least[i] = *cell
			}
			if greatest[i].IsNull() || isLess(types[i], &greatest[i], cell) {
				greatest[i] = *cell
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	r := u.w.rewrite
	r.filter = spec.AlwaysTrue{}
	for i, f := range u.keyFields {
		_, isStored := r.base.Schema().FindFieldByID(f.ID)
		_, isUUID := f.Type.(spec.UUIDType) // Engines differ on their order.
		from, fromErr := literalOf(f.Type, types[i], schema.RefOf(&least[i]))
		to, toErr := literalOf(f.Type, types[i], schema.RefOf(&greatest[i]))
		if isStored && !isUUID && f.InitialDefault == nil && !r.base.wasPromoted(f) && fromErr == nil && toErr == nil {
			r.filter = spec.NewAnd(r.filter, r.base.comparison(f, spec.OpGTEQ, from), r.base.comparison(f, spec.OpLTEQ, to))
		}
	}
	return nil
}

// isLess is for cells that are not NULL.
func isLess(cell *schema.Type, a, b *schema.Cell) bool {
	t, first, _ := cell.Deref(schema.RefOf(a))
	_, second, _ := cell.Deref(schema.RefOf(b))
	return t.Compare(first, second) < 0
}

// A place is the number of a file and a position, so that places sort as they are read.
const fileNumberSize = 4

func (u *upsert) findHits(candidates []dataFile, keys bloomFilter, need pool.Need) ([]spooled, error) {
	reading, err := u.w.readNeed(candidates, u.keyTarget)
	if err != nil {
		return nil, err
	}
	hits := make([]spooled, len(candidates))
	return hits, u.w.job.Parallel(len(candidates), need.Plus(reading), func(t *task.Task, i int) error {
		found := spooled{Spool: shuffle.NewSpool(u.newStore(), t.Buffer(), t.Pages)}
		var key []byte
		hit := binary.BigEndian.AppendUint32([]byte{kindHit}, uint32(i))
		err := candidates[i].eachLive(t.Current, u.keyTarget, func(position int64, row schema.Ref) error {
			key = u.keys.Append(key[:0], row)
			if word, bits := keys.locate(key); *word&bits != bits {
				return nil
			}
			found.count++
			hit = binary.BigEndian.AppendUint64(hit[:1+fileNumberSize], uint64(position))
			return found.Add(shuffle.Record{Key: key, Value: hit})
		})
		if err != nil || found.count == 0 {
			return err
		}
		hits[i] = found
		return found.Close(&t.Current.Figures)
	})
}

// matcher turns changes and hits into edits and inserts.
type matcher struct {
	step  *task.Step
	store *spill.Store
	// open is the one spool that is being written, through buffer.
	open   *shuffle.Spool
	buffer []byte

	// edits has, by a file's number, its changes in the order of their positions, which are their keys.
	edits      map[int]*shuffle.Spool
	inserts    []*shuffle.Spool
	hasUpdates bool
}

func (m *matcher) closeSpool() error {
	open := m.open
	if open == nil {
		return nil
	}
	m.open = nil
	return open.Close(&m.step.Figures)
}

func (m *matcher) nextSpool() error {
	err := m.closeSpool()
	m.open = shuffle.NewSpool(m.store, m.buffer, m.step.Task.Pages)
	return err
}

// match needs the changes in their order and before the hits, which the stable sort keeps within each key.
func (m *matcher) match(records []spooled) error {
	byKey, byPlace := shuffle.NewSorter(m.step), shuffle.NewSorter(m.step)
	if err := replay(m.step.Task, records, byKey.Add); err != nil {
		return err
	}
	var key, change []byte
	var isNew bool
	err := byKey.Drain(func(r shuffle.Record) error {
		if string(r.Key) != string(key) {
			if err := m.insert(change, isNew); err != nil {
				return err
			}
			key, change, isNew = append(key[:0], r.Key...), change[:0], false
		}
		if r.Value[0] != kindHit {
			change, isNew = append(change[:0], r.Value...), true
			return nil
		}
		if len(change) == 0 { // The Bloom filter was wrong.
			return nil
		}
		isNew = false
		m.hasUpdates = m.hasUpdates || change[0] == kindUpsert
		return byPlace.Add(shuffle.Record{Key: r.Value[1:], Value: change})
	})
	if err != nil {
		return err
	}
	if err := m.insert(change, isNew); err != nil {
		return err
	}
	if err := byPlace.Drain(m.edit); err != nil {
		return err
	}
	return m.closeSpool()
}

func (m *matcher) insert(change []byte, isNew bool) error {
	if !isNew || change[0] == kindDelete {
		return nil
	}
	if m.open == nil || m.open.Size() >= insertsPerTask {
		if err := m.nextSpool(); err != nil {
			return err
		}
		m.inserts = append(m.inserts, m.open)
	}
	return m.open.Add(shuffle.Record{Value: change})
}

func (m *matcher) edit(r shuffle.Record) error {
	file := int(binary.BigEndian.Uint32(r.Key))
	if m.edits[file] == nil {
		if err := m.nextSpool(); err != nil {
			return err
		}
		m.edits[file] = m.open
	}
	return m.open.Add(shuffle.Record{Key: r.Key[fileNumberSize:], Value: r.Value})
}

func (u *upsert) apply(candidates []dataFile, m *matcher) error {
	if len(m.inserts) > 0 && u.cannotInsert != nil {
		return fmt.Errorf("a key is new: %w", u.cannotInsert)
	}
	if m.hasUpdates && u.cannotUpdate != nil {
		return u.cannotUpdate
	}
	edited := slices.Sorted(maps.Keys(m.edits))
	groups := packInOrder(edited, editsPerTask, func(file int) int64 { return candidates[file].input.Size })
	tasks := len(groups) + len(m.inserts)
	return u.w.replace(pick(candidates, edited), tasks, func(step *task.Step, i int, write func(schema.Ref) error) error {
		t := step.Task
		merged := schema.NewRow(u.w.Value.Schema)
		var change schema.Row
		writeChanged := func(old []schema.Cell, encoded []byte) error {
			copy(merged.Cells(), old)
			codec.DecodeValue(u.shape, encoded[1:], schema.RefOf(&change), &t.Arena)
			for from, to := range u.places {
				*merged.Cell(to) = *change.Cell(from)
			}
			return write(schema.RefOf(&merged))
		}
		if i >= len(groups) {
			return replay(t, []spooled{{m.inserts[i-len(groups)], 1}}, func(r shuffle.Record) error { return writeChanged(nil, r.Value) })
		}
		buffer := t.Buffer()
		for _, file := range groups[i] {
			if err := u.copyEdited(step, candidates[file], m.edits[file].Reader(buffer, t.Pages), write, writeChanged); err != nil {
				return err
			}
		}
		return nil
	})
}

func (u *upsert) copyEdited(
	step *task.Step, file dataFile, next func() (*shuffle.Record, error),
	write func(schema.Ref) error, writeChanged func([]schema.Cell, []byte) error,
) error {
	edit, err := next()
	if err != nil {
		return err
	}
	return file.eachLive(step, u.w.rewrite.base.target, func(position int64, row schema.Ref) (err error) {
		if edit == nil || int64(binary.BigEndian.Uint64(edit.Key)) != position {
			return write(row)
		}
		if edit.Value[0] == kindUpsert {
			if err := writeChanged(schema.At[schema.Row](row).Cells(), edit.Value); err != nil {
				return err
			}
		}
		edit, err = next()
		return err
	})
}
