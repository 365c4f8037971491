package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mr2/mr2/internal/storage"
)

// Output is one folder of a Transaction.
type Output struct {
	FS storage.FS
	// Dir is absolute, with links resolved.
	Dir string

	transaction *Transaction
	policy      Policy
	work        string
	made        []string
	alive, lock io.Closer

	mu      sync.Mutex
	folders map[string]bool // whose entries changed, so that they need a sync
	// adopted has, for a staged name that only stands in for an attempt's object, where that is.
	adopted map[string]string
}

func (o *Output) open(ctx context.Context, dir string) error {
	dir, err := o.FS.Resolve(dir)
	if err != nil {
		return err
	}
	made, err := storage.MkdirAll(o.FS, dir)
	if o.made = append(o.made, made...); err != nil {
		return err
	}
	if info, err := o.FS.Stat(dir); err != nil && (!storage.IsObject(dir) || !errors.Is(err, fs.ErrNotExist)) { // A store has no empty folders.
		return err
	} else if err == nil && !info.IsDir() {
		return fmt.Errorf("%w: %s is a file, and an output is a folder", ErrExists, dir)
	}
	o.Dir = dir
	if err := o.transaction.overlap(o.Dir); err != nil {
		return err
	}
	lock, err := Lock(ctx, o.FS, o.Dir)
	if err != nil {
		return err
	}
	defer release(lock)
	if err := o.policy.Check(o); err != nil {
		return err
	}
	o.work = filepath.Join(o.Dir, ControlName, o.transaction.id)
	for _, name := range []string{stagedName, retiredName} {
		if err := o.mkdir(filepath.Join(o.work, name)); err != nil {
			return err
		}
	}
	for _, dir := range o.made {
		o.folders[filepath.Dir(dir)] = true
	}
	o.alive, err = o.FS.Lock(ctx, o.work)
	return err
}

// mkdir makes a folder to hold new entries.
func (o *Output) mkdir(dir string) error {
	o.mu.Lock()
	known := o.folders[dir]
	o.mu.Unlock()
	if known {
		return nil
	}
	if _, err := storage.MkdirAll(o.FS, dir); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// A folder that was there may be a reader's or another job's, who did not sync it.
	for ; len(dir) >= len(o.Dir) && !o.folders[dir]; dir = filepath.Dir(dir) {
		o.folders[dir] = true
	}
	return nil
}

// MakeFolder makes a folder outside staging during Policy.Plan, durable before any rename.
func (o *Output) MakeFolder(name string) error { return o.mkdir(filepath.Join(o.Dir, name)) }

// Staged returns where the file of this name, relative to the output, is staged.
func (o *Output) Staged(name string) string { return filepath.Join(o.work, stagedName, name) }

// File is a staged file.
type File struct {
	io.Writer
	file   storage.Writer
	output *Output
}

// Create stages a new file. Its name is relative to the output.
func (o *Output) Create(name string) (*File, error) {
	t := o.transaction
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.ended {
		return nil, errEnded
	}
	if err := o.mkdir(filepath.Dir(o.Staged(name))); err != nil {
		return nil, err
	}
	file, err := o.FS.Create(o.Staged(name))
	if err != nil {
		return nil, err
	}
	return &File{file, file, o}, nil
}

// Finish syncs and closes the file in the background. A failure fails the commit.
func (f *File) Finish() {
	t := f.output.transaction
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.ended {
		f.Abandon()
		return
	}
	t.syncs.Go(func() error { return errors.Join(f.file.Sync(), f.file.Close()) })
}

// Abandon closes a file that will be removed.
func (f *File) Abandon() { _ = f.file.Close() }

// Unstage removes the file of a failed attempt, and the folders that it alone was in.
func (o *Output) Unstage(name string) error {
	o.transaction.mu.Lock() // No task may be about to create a file in a folder that goes.
	defer o.transaction.mu.Unlock()
	if o.transaction.ended {
		return nil
	}
	if err := o.FS.Remove(o.Staged(name)); err != nil {
		return err
	}
	for dir := filepath.Dir(name); dir != "." && o.FS.Remove(o.Staged(dir)) == nil; dir = filepath.Dir(dir) {
		delete(o.folders, o.Staged(dir))
	}
	return nil
}

// Put stages a small file during Policy.Plan, synced with its folder.
func (o *Output) Put(name string, data []byte) error {
	if err := o.mkdir(filepath.Dir(o.Staged(name))); err != nil {
		return err
	}
	return storage.WriteFile(o.FS, o.Staged(name), data)
}

// syncFolders makes every entry made so far durable.
func (o *Output) syncFolders() error {
	for _, dir := range slices.Sorted(maps.Keys(o.folders)) {
		o.transaction.syncs.Go(func() error { return o.FS.SyncDir(dir) })
	}
	clear(o.folders)
	return o.transaction.syncs.Wait()
}

// declare plans the renames and makes the intent durable. Nothing outside staging changes.
func (o *Output) declare(record string) (intent, error) {
	moves, err := o.policy.Plan(o)
	if err == nil && storage.IsObject(o.Dir) {
		moves, err = o.manifest(moves)
	}
	if err != nil {
		return intent{}, err
	}
	if err := o.syncFolders(); err != nil {
		return intent{}, err
	}
	declared := intent{Version: formatVersion, Record: relativeTo(o.work, record), Moves: moves}
	return declared, writeJournal(o.FS, filepath.Join(o.work, intentName), declared)
}

// lockPatience bounds the wait of a job that only wants to tidy up.
const lockPatience = 10 * time.Second

func (o *Output) close() (err error) {
	defer func() {
		release(o.alive)
		release(o.lock)
	}()
	if o.work == "" {
		return nil
	}
	if err = settle(o.FS, o.Dir, o.work); err != nil {
		err = settle(o.FS, o.Dir, o.work) // A passing fault should not leave a mix behind.
	}
	if err == nil && o.lock == nil {
		ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
		defer cancel()
		o.lock, err = o.FS.Lock(ctx, o.Dir)
	}
	if err == nil {
		_ = o.FS.Remove(filepath.Join(o.Dir, ControlName)) // Fails while other jobs stage here.
	}
	return err
}
