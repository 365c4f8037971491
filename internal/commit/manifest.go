package commit

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/internal/storage"
)

// uploader commits in an object store, which has no rename. Its intent is a manifest that is carried
// out after the commit point, by completing uploads and copying the few small files that a Policy puts,
// and again by whoever finds it left. The record is first put
// as pending, and a conditional put makes it committed or, in recovery, aborted.
type uploader struct{ store storage.ObjectStore }

const requestsAtOnce = 32

func (u uploader) put(name string, journal []byte) error {
	return storage.WriteFile(u.store, name, journal)
}
func (uploader) prepare(_, _ string, _ Moves) error { return nil }
func (uploader) undo(_, _ string, _ Moves) error    { return nil }
func (uploader) fences() bool                       { return true }

// expand lists the moves object by object, since a store cannot move a folder.
func (u uploader) expand(o *Output, planned Moves) (moves Moves, err error) {
	listings := map[string]map[string]bool{}
	list := func(dir string) map[string]bool { // It tells of each name whether it is a folder's.
		if listings[dir] == nil && err == nil {
			var entries []fs.DirEntry
			entries, err = u.store.ReadDir(filepath.Join(o.Dir, dir))
			listings[dir] = lo.SliceToMap(entries, func(e fs.DirEntry) (string, bool) { return e.Name(), e.IsDir() })
		}
		return listings[dir]
	}
	var objectsOf func(m Move, _ int) []Move
	objectsOf = func(m Move, _ int) []Move {
		if !list(filepath.Dir(m.From))[filepath.Base(m.From)] {
			return []Move{m}
		}
		return lo.FlatMap(slices.Sorted(maps.Keys(list(m.From))), func(name string, _ int) []Move {
			return objectsOf(Move{From: filepath.Join(m.From, name), To: filepath.Join(m.To, name)}, 0)
		})
	}
	uploaded := map[string]bool{}
	for _, file := range lo.FlatMap(planned.Install, func(m Move, _ int) []Move { return o.stagedFiles(m) }) {
		m, isUpload := o.uploads[file.From]
		if !isUpload {
			moves.Install = append(moves.Install, Move{From: o.relative(o.Staged(file.From)), To: file.To})
			continue
		}
		if _, taken := list(filepath.Dir(m.To))[filepath.Base(m.To)]; uploaded[m.To] || taken && m.To != file.To {
			return Moves{}, o.overtaken(m.To)
		}
		moves.Install = append(moves.Install, m)
		uploaded[m.To] = true
	}
	// An upload replaces its object in one step. Deleting that in a second run of the manifest would lose the new one.
	moves.Retire = lo.Reject(lo.FlatMap(planned.Retire, objectsOf), func(m Move, _ int) bool { return uploaded[m.From] })
	if err != nil {
		return Moves{}, err
	}
	return moves, u.claimKeys(o, moves, uploaded)
}

// finish can run again, because staged objects stay until it is done.
func (u uploader) finish(dir, work string, moves Moves) error {
	retire := func(m Move) (err error) {
		from, to := filepath.Join(dir, m.From), filepath.Join(dir, m.To)
		if !strings.HasPrefix(to, work) { // What would only be deleted there needs no copy.
			err = u.store.Copy(from, to)
		}
		if err == nil {
			err = u.store.Remove(from)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	install := func(m Move) error {
		if m.Upload {
			return u.conclude(dir, filepath.Join(dir, m.From), u.store.Complete)
		}
		return u.store.Copy(filepath.Join(dir, m.From), filepath.Join(dir, m.To))
	}
	// The marker is the first to leave and the last to arrive.
	first, last := min(1, len(moves.Retire)), max(0, len(moves.Install)-1)
	for _, step := range []struct {
		moves []Move
		move  func(Move) error
	}{{moves.Retire[:first], retire}, {moves.Retire[first:], retire}, {moves.Install[:last], install}, {moves.Install[last:], install}} {
		if err := inParallel(step.moves, step.move); err != nil {
			return err
		}
	}
	return removeIntent(u.store, filepath.Join(work, intentName))
}

func inParallel[T any](items []T, request func(T) error) error {
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for _, item := range items {
		group.Go(func() error { return request(item) })
	}
	return group.Wait()
}

// dismiss leaves a manifest for whoever has its output's lock to carry out.
func (u uploader) dismiss(intent string) (bool, error) {
	waits, err := storage.Exists(u.store, intent)
	return !waits, err
}

func (u uploader) propose(name string, record commitRecord) error {
	return u.put(name, record.as(pending))
}

func (u uploader) commit(name string, record commitRecord) error {
	err := u.store.Swap(name, record.as(pending), record.as(committed))
	if err != nil { // The put may have arrived although its answer did not.
		if isCommitted, unknown := u.decide(name); unknown != nil {
			return fmt.Errorf("%w: %w", ErrInDoubt, errors.Join(err, unknown))
		} else if isCommitted {
			return nil
		}
	}
	return err
}

func (u uploader) decide(name string) (bool, error) {
	for {
		record, err := readJournal[commitRecord](u.store, name)
		if record == nil || record.State != pending {
			return record != nil && record.State == committed, err
		}
		if err := u.store.Swap(name, record.as(pending), record.as(aborted)); !errors.Is(err, storage.ErrChanged) {
			return false, err
		}
	}
}

func (r commitRecord) as(state string) []byte {
	r.State = state
	return encode(r)
}
