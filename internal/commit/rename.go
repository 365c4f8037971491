package commit

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// renamer commits on a file system. It makes the renames before the commit point, so after it
// nothing is left that could fail, and without the record they are undone.
type renamer struct{ fs storage.FS }

func (renamer) open(*Output) error                     { return nil }
func (r renamer) unstage(o *Output, name string) error { return r.fs.Remove(o.Staged(name)) }
func (renamer) finish(_, _ string, _ Moves) error      { return nil }
func (r renamer) dismiss(intent string) (bool, error)  { return true, removeIntent(r.fs, intent) }
func (renamer) fences() bool                           { return false } // Its locks end only with their process.
func (renamer) propose(string, commitRecord) error     { return nil }

func (r renamer) create(o *Output, name string) (storage.Writer, error) {
	return r.fs.Create(o.Staged(name))
}

func (r renamer) adopt(o *Output, attempt, name string) error {
	return r.fs.Rename(filepath.Join(o.work, attemptsName, attempt, stagedName, filepath.Dir(name), disguise(name)), o.Staged(name))
}

func (r renamer) discard(dir, work string) error {
	if err := r.removeTwins(dir, work); err != nil {
		return err
	}
	return r.fs.RemoveAll(work)
}

// expand renames each file by itself as well as its folder, so that it has its extension only while it is in place.
func (r renamer) expand(o *Output, planned Moves) (Moves, error) {
	moves := Moves{Exchange: planned.Exchange}
	for _, m := range planned.Retire {
		files, err := r.filesBelow(o.Dir, m.From)
		if err != nil {
			return Moves{}, err
		}
		for i, file := range files {
			moves.Retire = append(moves.Retire, Move{From: file, To: fmt.Sprint(m.To, "-", i)})
		}
		moves.Retire = append(moves.Retire, m)
	}
	for _, m := range planned.Install {
		if !o.isStagedFolder(m.From) {
			moves.Install = append(moves.Install, Move{From: o.relative(o.Staged(m.From)), To: m.To})
			continue
		}
		moves.Install = append(moves.Install, Move{From: o.relative(o.stagedFolder(m.From)), To: m.To})
		for _, file := range o.stagedFiles(m) {
			moves.Install = append(moves.Install, Move{From: filepath.Join(filepath.Dir(file.To), disguise(file.From)), To: file.To})
		}
	}
	return moves, r.fillTwins(o, planned.Exchange)
}

// filesBelow returns nothing unless name is a folder, and follows no link.
func (r renamer) filesBelow(dir, name string) (files []string, _ error) {
	path := filepath.Join(dir, name)
	if resolved, err := r.fs.Resolve(path); err != nil || resolved != path {
		return nil, err
	}
	entries, err := r.fs.ReadDir(path)
	if storage.IsNotFolder(err) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		below := []string{filepath.Join(name, entries[i].Name())}
		if entries[i].IsDir() {
			below, err = r.filesBelow(dir, below[0])
		}
		files = append(files, below...)
	}
	return files, err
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
func (r renamer) prepare(dir, work string, moves Moves) error {
	if err := r.rename(dir, moves.Retire); err != nil {
		return err
	}
	if err := r.exchange(dir, work, moves.Exchange); err != nil {
		return err
	}
	return r.rename(dir, moves.Install)
}

func (r renamer) undo(dir, work string, made Moves) error {
	if err := r.renameBack(dir, made.Install); err != nil {
		return err
	}
	if err := r.exchangeBack(dir, work, made.Exchange); err != nil {
		return err
	}
	return r.renameBack(dir, made.Retire)
}

// renameBack reverses those of the moves that were made.
func (r renamer) renameBack(dir string, moves []Move) error {
	// A folder that has not arrived may have an old namesake, whose files are not the commit's.
	waiting := map[string]bool{}
	var back []Move
	for _, m := range moves {
		stayed, err := storage.Exists(r.fs, filepath.Join(dir, m.From))
		if err != nil {
			return err
		}
		arrived, err := storage.Exists(r.fs, filepath.Join(dir, m.To))
		if err != nil {
			return err
		}
		if stayed {
			waiting[m.To] = true
		} else if arrived && !isBelowAny(m.From, waiting) {
			back = append(back, Move{From: m.To, To: m.From})
		}
	}
	slices.Reverse(back)
	return r.rename(dir, back)
}

func isBelowAny(name string, folders map[string]bool) bool {
	for name != "." && !folders[name] {
		name = filepath.Dir(name)
	}
	return name != "."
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
	return r.sync(lo.Keys(changed)...)
}

func (r renamer) sync(folders ...string) error {
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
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
