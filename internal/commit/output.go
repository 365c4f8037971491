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
	"strings"
	"sync"
	"time"

	"github.com/mr2/mr2/internal/storage"
)

// Output is one folder of a Transaction.
type Output struct {
	FS storage.FS
	// Dir is absolute, with links resolved.
	Dir string
	// Attempt is set if the files are staged for another process to Adopt.
	Attempt string

	staging     *staging
	policy      Policy
	work        string
	made        []string
	alive, lock io.Closer
	// twinLock is that of the folder which is to take the output's place.
	twinLock io.Closer
	// exchanges says whether folders can be exchanged here. It finds out once.
	exchanges func() bool

	mu      sync.Mutex
	folders map[string]bool // whose entries changed, so that they need a sync
	// folderCases has the first folder of each name in lower case.
	folderCases map[string]string
	// staged has the entries of each staged folder, and whether they are folders.
	staged map[string]map[string]bool
	// uploads has the true move of each staged file that is an upload.
	uploads map[string]Move

	naming    sync.Mutex
	firstFree map[string]int // by folder, for files that are appended in a store
}

// jobFolder is the job's staging folder, in whichever process.
func (o *Output) jobFolder() string { return filepath.Join(o.Dir, ControlName, o.staging.id) }

func (o *Output) open(ctx context.Context, dir string) error {
	dir, err := o.FS.Resolve(dir)
	if err != nil {
		return err
	}
	made, err := storage.MkdirAll(o.FS, dir)
	o.made = append(o.made, made...)
	if err != nil {
		return err
	}
	if info, err := o.FS.Stat(dir); err != nil && !errors.Is(err, fs.ErrNotExist) { // A store has no empty folders.
		return err
	} else if err == nil && !info.IsDir() {
		return fmt.Errorf("%w: %s is a file, and an output is a folder", ErrExists, dir)
	}
	o.Dir = dir
	if err := o.staging.overlap(o.Dir); err != nil {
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
	o.work = o.jobFolder()
	for _, name := range []string{stagedName, retiredName} {
		if err := o.mkdir(filepath.Join(o.work, name)); err != nil {
			return err
		}
	}
	for _, dir := range o.made {
		o.folders[filepath.Dir(dir)] = true
	}
	if o.alive, err = o.FS.Lock(ctx, o.work); err != nil {
		return err
	}
	return committerOf(o.FS, o.Dir).open(o)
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
		if err := o.claim(dir); err != nil {
			return err
		}
		o.folders[dir] = true
	}
	return nil
}

// MakeFolder makes a folder outside staging during Policy.Plan, durable before any rename.
func (o *Output) MakeFolder(name string) error { return o.mkdir(filepath.Join(o.Dir, name)) }

// File is a staged file.
type File struct {
	io.Writer
	file    storage.Writer
	output  *Output
	name    string
	syncing sync.WaitGroup
}

// Create stages a new file. Its name is relative to the output.
func (o *Output) Create(name string) (*File, error) {
	t := o.staging
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.ended {
		return nil, errEnded
	}
	if err := o.stage(name); err != nil {
		return nil, err
	}
	file, err := committerOf(o.FS, o.Dir).create(o, name)
	if err != nil {
		o.unlist(name)
		return nil, err
	}
	return &File{Writer: file, file: file, output: o, name: name}, nil
}

// Restage stages a file of this machine, by a link if it can and else by a copy.
func (o *Output) Restage(from, name string) error {
	if err := o.link(from, name); err == nil {
		o.staging.inBackground(func() error { return o.FS.SyncDir(o.Staged(name)) })
		return nil
	}
	source, err := o.FS.Open(from)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // It was only read.
	file, err := o.Create(name)
	if err != nil {
		return err
	}
	defer file.Finish()
	_, err = io.Copy(file.Writer, source)
	return err
}

func (o *Output) link(from, name string) error {
	o.staging.mu.RLock()
	defer o.staging.mu.RUnlock()
	if o.staging.ended {
		return errEnded
	} else if err := o.stage(name); err != nil {
		return err
	}
	return storage.Link(o.FS, from, o.Staged(name))
}

// Finish syncs and closes the file in the background. A failure fails the commit.
func (f *File) Finish() {
	file := f.file
	f.file, f.Writer = nil, nil
	f.syncing.Add(1)
	if !f.output.staging.inBackground(func() error {
		defer f.syncing.Done()
		return errors.Join(file.Sync(), file.Close())
	}) {
		_ = file.Close() // It goes with the staging folder.
		f.syncing.Done()
	}
}

// Abandon closes a file that will be removed, unless it is finished.
func (f *File) Abandon() {
	if f.file != nil {
		_ = f.file.Close()
	}
}

// Unstage removes the file of a failed attempt, and the folders that it alone was in.
func (f *File) Unstage() error {
	f.syncing.Wait() // Or its upload could land on that of the next attempt.
	return f.output.unstage(f.name)
}

// Withdraw takes a finished file out of the commit. No task may be running.
func (o *Output) Withdraw(name string) error {
	if err := o.staging.syncs.Wait(); err != nil {
		return err
	}
	return o.unstage(name)
}

func (o *Output) unstage(name string) error {
	o.staging.mu.Lock() // No task may be about to create a file in a folder that goes.
	defer o.staging.mu.Unlock()
	if o.staging.ended {
		return nil
	}
	if err := committerOf(o.FS, o.Dir).unstage(o, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, dir := range o.unlist(name) {
		if o.FS.Remove(o.stagedFolder(dir)) == nil {
			delete(o.folders, o.stagedFolder(dir))
		}
	}
	return nil
}

// Put stages a small file during Policy.Plan, synced with its folder.
func (o *Output) Put(name string, data []byte) error {
	if err := o.stage(name); err != nil {
		return err
	}
	return storage.WriteFile(o.FS, o.Staged(name), data)
}

// syncFolders makes every entry made so far durable, or leaves out the folders of staged files.
func (o *Output) syncFolders(withStaged bool) error {
	staged := o.stagedFolder(".") + string(filepath.Separator)
	for _, dir := range slices.Sorted(maps.Keys(o.folders)) {
		if withStaged || !strings.HasPrefix(dir, staged) {
			o.staging.syncs.Go(func() error { return o.FS.SyncDir(dir) })
			delete(o.folders, dir)
		}
	}
	return o.staging.syncs.Wait()
}

// declare makes the intent durable. Nothing outside staging changes.
func (o *Output) declare(record string, planned Moves) (Moves, error) {
	c := committerOf(o.FS, o.Dir)
	moves, err := c.expand(o, planned)
	if err == nil {
		err = o.syncFolders(true)
	} else {
		_ = o.staging.syncs.Wait() // Nothing may go on while the staging is removed.
	}
	if err == nil {
		err = c.put(filepath.Join(o.work, intentName), encode(intent{moves.version(), relativeTo(o.work, record), moves}))
	}
	return moves, err
}

// lockPatience bounds the wait of a job that only wants to tidy up.
const lockPatience = 10 * time.Second

func (o *Output) close(f storage.FS) (err error) {
	release(o.alive) // First, since some systems cannot remove a folder with an open file in it.
	defer func() {
		if o.twinLock != nil { // Each of the two locks may have the other's file under its name.
			_ = f.Remove(filepath.Join(o.Dir, storage.LockName))
		}
		release(o.lock)
		release(o.twinLock)
	}()
	if o.work == "" {
		return nil
	}
	if err = settle(f, o.Dir, o.work); err != nil {
		err = settle(f, o.Dir, o.work) // A passing fault should not leave a mix behind.
	}
	if err == nil && o.lock == nil {
		ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
		defer cancel()
		o.lock, err = f.Lock(ctx, o.Dir)
	}
	if err == nil {
		_ = f.Remove(filepath.Join(o.Dir, ControlName)) // Fails while other jobs stage here.
	}
	return err
}
