package commit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/internal/storage"
)

const copiesAtOnce = 16

// manifest spells moves out object by object, since a store cannot move a folder.
func (o *Output) manifest(moves Moves) (spelled Moves, err error) {
	var expand func(list *[]Move, m Move)
	expand = func(list *[]Move, m Move) {
		var inside []fs.DirEntry
		if err == nil {
			inside, err = o.FS.ReadDir(filepath.Join(o.Dir, m.From))
		}
		if adopted, ok := o.adopted[filepath.Join(o.Dir, m.From)]; ok {
			m.From = lo.Must(filepath.Rel(o.Dir, adopted))
		}
		if len(inside) == 0 {
			*list = append(*list, m)
		}
		for _, entry := range inside {
			expand(list, Move{filepath.Join(m.From, entry.Name()), filepath.Join(m.To, entry.Name())})
		}
	}
	for _, m := range moves.Retire {
		expand(&spelled.Retire, m)
	}
	for _, m := range moves.Install {
		expand(&spelled.Install, m)
	}
	return spelled, err
}

// publish carries out a committed manifest. It may be interrupted and run again, because staged objects stay until it is done.
func (in intent) publish(f storage.FS, dir, work string) error {
	store := storage.StoreOf(f)
	retire := func(m Move) (err error) {
		from, to := filepath.Join(dir, m.From), filepath.Join(dir, m.To)
		if !strings.HasPrefix(to, work) { // What would only be deleted there needs no copy.
			err = store.Copy(from, to)
		}
		if err == nil {
			err = store.Remove(from)
		}
		return lo.Ternary(errors.Is(err, fs.ErrNotExist), nil, err)
	}
	install := func(m Move) error { return store.Copy(filepath.Join(dir, m.From), filepath.Join(dir, m.To)) }
	// The marker is the first to leave and the last to arrive.
	first, last := min(1, len(in.Retire)), max(0, len(in.Install)-1)
	for i, moves := range [][]Move{in.Retire[:first], in.Retire[first:], in.Install[:last], in.Install[last:]} {
		var group errgroup.Group
		group.SetLimit(copiesAtOnce)
		for _, m := range moves {
			group.Go(func() error { return lo.Ternary(i < 2, retire, install)(m) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func swapRecord(f storage.FS, name string, record commitRecord, state string) error {
	before := lo.Must(json.Marshal(record))
	record.State = state
	return storage.StoreOf(f).Swap(name, before, lo.Must(json.Marshal(record)))
}

// decide reports whether a record commits its job. If it does not, it never will.
func decide(f storage.FS, name string) (bool, error) {
	for {
		record, err := readJournal[commitRecord](f, name)
		if record == nil || record.State != pending || !storage.IsObject(name) {
			return record != nil && record.State == committed, err
		}
		if err := swapRecord(f, name, *record, aborted); !errors.Is(err, storage.ErrChanged) {
			return false, err
		}
	}
}

func (t *Transaction) commitInStore(record string) error {
	if err := swapRecord(t.fs, record, t.record(record, pending), committed); err != nil {
		// The put may have arrived although its answer did not.
		if isCommitted, unknown := decide(t.fs, record); unknown != nil {
			return fmt.Errorf("the outputs are all old or all new, but which is unknown: %w", errors.Join(err, unknown))
		} else if !isCommitted {
			return err
		}
	}
	for _, o := range t.outputs {
		if err := settleIntent(t.fs, o.Dir, o.work); err != nil {
			return fmt.Errorf("the outputs are committed, and the next read or write by mr2 finishes putting them in place: %w", err)
		}
	}
	return nil
}
