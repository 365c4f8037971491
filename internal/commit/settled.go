package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/mr2/mr2/internal/storage"
)

// Settled calls read, maybe more than once, until no output that dir is, or lies in, was committed
// to meanwhile. It locks only a folder where a job is staging, so a reader needs no right to write.
func Settled(ctx context.Context, f storage.FS, dir string, read func(locked bool) error) error {
	dir, err := f.Resolve(dir)
	if err != nil {
		return err
	}
	removeDeadLock(f, dir)
	busy, markers, err := survey(f, dir)
	for err == nil && busy == "" {
		before, readErr := markers, read(false)
		// A commit that overlapped the read is either still going, or has put another marker.
		if busy, markers, err = survey(f, dir); err == nil && busy == "" && maps.EqualFunc(before, markers, isSameMarker) {
			return readErr
		}
		err = cmp.Or(err, ctx.Err())
	}
	if err != nil {
		return err
	}
	lock, err := Lock(ctx, f, busy)
	if errors.Is(err, fs.ErrPermission) && storage.IsObject(busy) {
		return unlocked(f, busy, read, err)
	} else if err != nil {
		return err
	}
	defer release(lock)
	return read(true)
}

// removeDeadLock tidies up after a job that was killed with only its lock left to release, so with no
// staging folder that would make a reader take the lock. The file is harmless, so a failure is too.
func removeDeadLock(f storage.FS, dir string) {
	if storage.IsObject(dir) { // There the lease may still be running, and a reader may have no right to it.
		return
	}
	if present, _ := storage.Exists(f, filepath.Join(dir, storage.LockName)); present {
		lock, _ := f.TryLock(dir)
		release(lock)
	}
}

// unlocked serves a reader who was refused the lock, and so can neither wait for a commit nor finish one.
func unlocked(f storage.FS, dir string, read func(locked bool) error, refusal error) error {
	before, absent := f.Stat(filepath.Join(dir, SuccessName))
	readErr := read(false)
	committing, err := IsCommitting(f, dir)
	if err != nil {
		return err
	}
	after, stillAbsent := f.Stat(filepath.Join(dir, SuccessName))
	if committing || (absent == nil) != (stillAbsent == nil) || absent == nil && !isSameMarker(before, after) {
		return fmt.Errorf("a job is committing to %s, so try again or with the right to write: %w", storage.DisplayPath(dir), refusal)
	}
	return readErr
}

// survey returns the first folder, from dir upwards, where a job is staging, and the markers on the way.
func survey(f storage.FS, dir string) (busy string, markers map[string]fs.FileInfo, _ error) {
	for markers = map[string]fs.FileInfo{}; ; dir = filepath.Dir(dir) {
		for _, name := range []string{ControlName, SuccessName} {
			info, err := f.Stat(filepath.Join(dir, name))
			switch {
			case errors.Is(err, fs.ErrNotExist) || storage.IsNotFolder(err):
			case errors.Is(err, fs.ErrPermission) && storage.IsObject(dir): // Credentials may end at a prefix.
			case err != nil:
				return "", nil, err
			case name == SuccessName:
				markers[dir] = info
			case info.IsDir():
				return dir, nil, nil
			}
		}
		if filepath.Dir(dir) == dir || storage.IsBucket(dir) {
			return "", markers, nil
		}
	}
}

func isSameMarker(a, b fs.FileInfo) bool {
	return a.ModTime().Equal(b.ModTime()) && (a.Sys() == nil || os.SameFile(a, b))
}
