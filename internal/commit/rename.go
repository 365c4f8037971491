package commit

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/mr2/mr2/internal/storage"
)

// renamer commits on a file system. It makes the renames before the commit point, so after it
// nothing is left that could fail, and without the record they are undone.
type renamer struct{ fs storage.FS }

func (renamer) open(*Output) error                          { return nil }
func (r renamer) unstage(o *Output, name string) error      { return r.fs.Remove(o.Staged(name)) }
func (r renamer) discard(_, work string) error              { return r.fs.RemoveAll(work) }
func (renamer) spell(_ *Output, moves Moves) (Moves, error) { return moves, nil }
func (renamer) finish(_, _ string, _ Moves) error           { return nil }
func (r renamer) dismiss(intent string) (bool, error)       { return true, removeIntent(r.fs, intent) }
func (renamer) fences() bool                                { return false } // Its locks end only with their process.
func (renamer) propose(string, commitRecord) error          { return nil }

func (r renamer) create(o *Output, name string) (storage.Writer, error) {
	return r.fs.Create(o.Staged(name))
}

func (r renamer) adopt(o *Output, attempt, name string) error {
	return r.fs.Rename(filepath.Join(o.work, attemptsName, attempt, stagedName, name), o.Staged(name))
}

func (r renamer) put(name string, journal []byte) error {
	if err := storage.WriteFile(r.fs, name+".tmp", journal); err != nil {
		return err
	}
	if err := r.fs.Rename(name+".tmp", name); err != nil {
		return err
	}
	return r.fs.SyncDir(filepath.Dir(name))
}

// prepare has the old files durably out of the way before a new one takes a name.
func (r renamer) prepare(dir string, moves Moves) error {
	if err := r.rename(dir, moves.Retire); err != nil {
		return err
	}
	return r.rename(dir, moves.Install)
}

func (r renamer) undo(dir string, made Moves) error {
	for _, moves := range [][]Move{made.Install, made.Retire} {
		var back []Move
		for _, m := range slices.Backward(moves) {
			left, err := storage.Exists(r.fs, filepath.Join(dir, m.From))
			if err != nil {
				return err
			}
			arrived, err := storage.Exists(r.fs, filepath.Join(dir, m.To))
			if err != nil {
				return err
			}
			if arrived && !left {
				back = append(back, Move{From: m.To, To: m.From})
			}
		}
		if err := r.rename(dir, back); err != nil {
			return err
		}
	}
	return nil
}

func (r renamer) rename(dir string, moves []Move) error {
	changed := map[string]bool{}
	for _, m := range moves {
		from, to := filepath.Join(dir, m.From), filepath.Join(dir, m.To)
		if err := r.fs.Rename(from, to); err != nil {
			return err
		}
		changed[filepath.Dir(from)], changed[filepath.Dir(to)] = true, true
	}
	for _, folder := range slices.Sorted(maps.Keys(changed)) {
		// A folder that was itself renamed afterwards is synced through its new parent.
		if err := r.fs.SyncDir(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (r renamer) commit(name string, record commitRecord) error {
	err := r.put(name, encode(record))
	if err != nil {
		if removeErr := r.fs.Remove(name); removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
			return fmt.Errorf("%w: %w", ErrInDoubt, errors.Join(err, removeErr))
		}
	}
	return err
}

func (r renamer) decide(name string) (bool, error) {
	record, err := readJournal[commitRecord](r.fs, name)
	return record != nil && record.State == committed, err
}
