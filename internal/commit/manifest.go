package commit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/internal/storage"
)

// copier commits in an object store, which has no rename. Its intent is a manifest that is carried
// out by copying after the commit point, and again by whoever finds it left. The record is first put
// as pending, and a conditional put makes it committed or, in recovery, aborted.
type copier struct{ store storage.ObjectStore }

const copiesAtOnce = 16

func (c copier) put(name string, journal []byte) error {
	return storage.WriteFile(c.store, name, journal)
}
func (copier) prepare(string, Moves) error { return nil }
func (copier) undo(string, Moves) error    { return nil }
func (copier) fences() bool                { return true }

// adopt leaves an empty object to stand in for the file, which is so copied only once.
func (c copier) adopt(o *Output, from, to string) error {
	o.mu.Lock()
	o.adopted[to] = from
	o.mu.Unlock()
	_, err := c.store.Stat(from)
	return cmp.Or(err, c.put(to, nil))
}

// spell lists the moves object by object, since a store cannot move a folder.
func (copier) spell(o *Output, moves Moves) (spelled Moves, err error) {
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

// finish can run again, because staged objects stay until it is done.
func (c copier) finish(dir, work string, moves Moves) error {
	retire := func(from, to string) (err error) {
		if !strings.HasPrefix(to, work) { // What would only be deleted there needs no copy.
			err = c.store.Copy(from, to)
		}
		if err == nil {
			err = c.store.Remove(from)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	// The marker is the first to leave and the last to arrive.
	first, last := min(1, len(moves.Retire)), max(0, len(moves.Install)-1)
	for _, step := range []struct {
		moves []Move
		move  func(from, to string) error
	}{{moves.Retire[:first], retire}, {moves.Retire[first:], retire}, {moves.Install[:last], c.store.Copy}, {moves.Install[last:], c.store.Copy}} {
		var group errgroup.Group
		group.SetLimit(copiesAtOnce)
		for _, m := range step.moves {
			group.Go(func() error { return step.move(filepath.Join(dir, m.From), filepath.Join(dir, m.To)) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return removeIntent(c.store, filepath.Join(work, intentName))
}

// dismiss leaves a manifest for whoever has its output's lock to carry out.
func (c copier) dismiss(intent string) (bool, error) {
	waits, err := storage.Exists(c.store, intent)
	return !waits, err
}

func (c copier) propose(name string, record commitRecord) error {
	return c.put(name, record.as(pending))
}

func (c copier) commit(name string, record commitRecord) error {
	err := c.store.Swap(name, record.as(pending), record.as(committed))
	if err != nil { // The put may have arrived although its answer did not.
		if isCommitted, unknown := c.decide(name); unknown != nil {
			return fmt.Errorf("%w: %w", ErrInDoubt, errors.Join(err, unknown))
		} else if isCommitted {
			return nil
		}
	}
	return err
}

func (c copier) decide(name string) (bool, error) {
	for {
		record, err := readJournal[commitRecord](c.store, name)
		if record == nil || record.State != pending {
			return record != nil && record.State == committed, err
		}
		if err := c.store.Swap(name, record.as(pending), record.as(aborted)); !errors.Is(err, storage.ErrChanged) {
			return false, err
		}
	}
}

func (r commitRecord) as(state string) []byte {
	r.State = state
	return encode(r)
}
