package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// Lock locks an output's folder against commits, and first settles what dead jobs left in it.
func Lock(ctx context.Context, f storage.FS, dir string) (io.Closer, error) {
	for {
		lock, err := f.Lock(ctx, dir)
		if err != nil {
			return nil, err
		}
		isOutdated, err := recoverFolder(f, dir)
		if err == nil && !isOutdated {
			return lock, nil
		}
		release(lock)
		if err != nil {
			return nil, fmt.Errorf("recovering %s from an interrupted job: %w", dir, err)
		}
	}
}

// recoverFolder reports whether dir may be another folder now than the one that was locked.
func recoverFolder(f storage.FS, dir string) (isOutdated bool, _ error) {
	jobs, err := jobsIn(f, dir)
	if err != nil {
		return false, err
	}
	for _, work := range jobs {
		// A job has an intent only while it has the lock that we have. In a store its own lock can outlast that one.
		interrupted, err := storage.Exists(f, filepath.Join(work, intentName))
		var owner io.Closer
		if err == nil {
			owner, err = f.TryLock(work)
		}
		release(owner)
		if owner != nil || interrupted && err == nil {
			isOutdated, err = settleLocked(f, dir, work)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil || isOutdated {
			return isOutdated, err
		}
	}
	_ = f.Remove(filepath.Join(dir, ControlName)) // Fails while live jobs stage here.
	return false, nil
}

// settleLocked settles with the output's twin locked too, if it has one, since that may become the output.
func settleLocked(f storage.FS, dir, work string) (hasTwin bool, err error) {
	if !storage.IsObject(dir) {
		twin := filepath.Join(twinsOf(dir, work), wholeTwin)
		if hasTwin, err = storage.Exists(f, twin); err != nil {
			return false, err
		}
		if hasTwin {
			lock, err := f.TryLock(twin)
			if lock == nil && err == nil { // One who locked the output as it was before is still at work.
				time.Sleep(time.Millisecond)
				return true, nil
			} else if err != nil {
				return false, err
			}
			defer release(lock)
		}
	}
	return hasTwin, settle(f, dir, work)
}

// settle finishes or undoes the commit staged in work, and removes work. It may
// be interrupted and run again.
func settle(f storage.FS, dir, work string) error {
	if err := settleIntent(f, dir, work); err != nil {
		return err
	}
	// The record goes with this folder, so no intent that it commits may outlive it.
	record, err := readJournal[commitRecord](f, filepath.Join(work, recordName))
	if err != nil {
		return err
	}
	for i := 0; record != nil && record.State == committed && i < len(record.Intents); i++ {
		name := resolve(work, record.Intents[i])
		if gone, err := committerOf(f, name).dismiss(name); err != nil || !gone {
			return err
		}
	}
	return committerOf(f, dir).discard(dir, work)
}

func settleIntent(f storage.FS, dir, work string) error {
	if local, ok := committerOf(f, dir).(renamer); ok {
		if err := local.reclaimControl(dir, work); err != nil {
			return err
		}
	}
	name := filepath.Join(work, intentName)
	declared, err := readJournal[intent](f, name)
	if declared == nil {
		return err
	}
	record := resolve(work, declared.Record)
	isCommitted, err := committerOf(f, record).decide(record)
	if err != nil {
		return err
	}
	// Someone settling the record's folder may have removed both since we looked.
	present, err := storage.Exists(f, name)
	if present && isCommitted {
		err = committerOf(f, dir).finish(dir, work, declared.Moves)
	} else if present {
		err = committerOf(f, dir).undo(dir, work, declared.Moves)
	}
	if err != nil {
		return err
	}
	return removeIntent(f, name)
}

func removeIntent(f storage.FS, name string) error {
	if filepath.Base(name) != intentName {
		return fmt.Errorf("%w: a commit record points to %s", storage.ErrCorrupt, name)
	}
	if err := f.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.SyncDir(filepath.Dir(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// IsCommitting reports whether a commit to dir is under way or was interrupted. It needs no lock.
func IsCommitting(f storage.FS, dir string) (found bool, err error) {
	jobs, err := jobsIn(f, dir)
	for i := 0; i < len(jobs) && !found && err == nil; i++ {
		found, err = storage.Exists(f, filepath.Join(jobs[i], intentName))
	}
	return found, err
}

// jobsIn returns the staging folders in an output.
func jobsIn(f storage.FS, dir string) ([]string, error) {
	entries, err := f.ReadDir(filepath.Join(dir, ControlName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return lo.FilterMap(entries, func(e fs.DirEntry, _ int) (string, bool) {
		return filepath.Join(dir, ControlName, e.Name()), e.IsDir() && isJobID(e.Name())
	}), err
}
