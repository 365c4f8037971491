// Package commit makes all of a job's files appear together, or none of them.
//
// # Staging
//
// An output is a folder. A job stages its files in .mr2/<job>/new inside it,
// which is always the same file system, and holds a lock on .mr2/<job> for as
// long as it lives.
//
// # Committing
//
// With every output's folder locked, the job:
//
//  1. writes an intent into each staging folder: the renames that it will make,
//     and where the commit record will be;
//  2. renames old files out of the way, and new ones into place;
//  3. writes the one commit record, in the first output's staging folder;
//  4. deletes the intents, and then the staging folders.
//
// Each step is synced before the next begins. Step 3 is the commit point.
//
// # Recovery
//
// Whoever locks a folder and finds a staging folder with no live owner settles
// it. Without the record the renames are undone, which is also what a job does
// when it fails. With the record only step 4 is left.
//
// # Object stores
//
// A store has no rename, so an output there skips step 2. Its intent is a manifest
// that is carried out, by copying, after the commit point, and again by whoever
// finds it left. The record is then in the store too. It is put as pending before
// step 1, and a conditional put makes it committed or, in recovery, aborted. So a job
// that was taken for dead cannot commit after all.
package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/internal/storage"
)

// Policy decides what a commit does to an output's folder.
type Policy interface {
	// Check fails early if the commit would be refused. The folder is locked.
	Check(o *Output) error
	// Plan returns the renames. The folder is locked, and files may still be staged.
	Plan(o *Output) (Moves, error)
}

// Transaction is one job's outputs.
type Transaction struct {
	fs     storage.FS
	id     string
	logger *slog.Logger
	// attempt is set if another process commits.
	attempt string
	// syncs run while tasks go on writing, which hides most of their cost.
	syncs errgroup.Group

	// mu is held for reading while staging changes, and for writing to end it.
	mu      sync.RWMutex
	outputs []*Output
	ended   bool
}

// Begin returns a transaction that syncs up to syncers files at once.
func Begin(fs storage.FS, id string, syncers int, logger *slog.Logger) *Transaction {
	t := &Transaction{fs: fs, id: id, logger: logger}
	t.syncs.SetLimit(syncers)
	return t
}

var errEnded = errors.New("the job has ended")

// Add prepares staging in dir, which it creates if need be.
func (t *Transaction) Add(ctx context.Context, dir string, policy Policy) (*Output, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return nil, errEnded
	}
	o := &Output{transaction: t, FS: t.fs, policy: policy, folders: map[string]bool{}}
	if t.IsAttempt() {
		t.outputs = append(t.outputs, o)
		return o, o.openAttempt(dir)
	}
	err := o.open(ctx, dir)
	// Another job that gave up on the same new folder may have removed it just now.
	for tries := 0; errors.Is(err, fs.ErrNotExist) && tries < 10; tries++ {
		err = o.open(ctx, dir)
	}
	t.outputs = append(t.outputs, o)
	return o, err
}

// overlap refuses a folder that is, holds or lies in another output.
func (t *Transaction) overlap(dir string) error {
	inside := func(inner, outer string) bool {
		relative, err := filepath.Rel(outer, inner)
		return err == nil && filepath.IsLocal(relative)
	}
	for _, other := range t.outputs {
		if inside(dir, other.Dir) || inside(other.Dir, dir) {
			return fmt.Errorf("the outputs %s and %s overlap", other.Dir, dir)
		}
	}
	return nil
}

// end stops staging and waits for the files' syncs.
func (t *Transaction) end() error {
	t.mu.Lock()
	t.ended = true
	t.mu.Unlock()
	return t.syncs.Wait()
}

// Commit publishes every output. After an error the old outputs are whole, or
// will be once they are recovered, and the caller must still Close.
func (t *Transaction) Commit(ctx context.Context) error {
	if err := t.end(); err != nil || len(t.outputs) == 0 {
		return err
	}
	// One order for all jobs keeps their locks from deadlocking.
	slices.SortFunc(t.outputs, func(a, b *Output) int { return strings.Compare(a.Dir, b.Dir) })
	for _, o := range t.outputs {
		if err := o.syncFolders(); err != nil {
			return err
		}
	}
	if t.IsAttempt() {
		return nil
	}
	for _, o := range t.outputs {
		lock, err := Lock(ctx, t.fs, o.Dir)
		if err != nil {
			return err
		}
		o.lock = lock
	}
	inStore := slices.IndexFunc(t.outputs, func(o *Output) bool { return storage.IsObject(o.Dir) })
	record := filepath.Join(t.outputs[max(0, inStore)].work, recordName)
	if inStore >= 0 {
		if err := writeJournal(t.fs, record, t.record(record, pending)); err != nil {
			return err
		}
	}
	intents := make([]intent, len(t.outputs))
	for i, o := range t.outputs {
		var err error
		if intents[i], err = o.declare(record); err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for i, o := range t.outputs {
		if storage.IsObject(o.Dir) {
			continue
		}
		if err := intents[i].apply(t.fs, o.Dir); err != nil {
			return err
		}
	}
	if inStore >= 0 {
		return t.commitInStore(record)
	}
	return t.writeRecord(record)
}

func (t *Transaction) record(name, state string) commitRecord {
	record := commitRecord{Version: formatVersion, State: state}
	for _, o := range t.outputs {
		record.Intents = append(record.Intents, relativeTo(filepath.Dir(name), filepath.Join(o.work, intentName)))
	}
	return record
}

// writeRecord is the commit point. After an error the record is gone again.
func (t *Transaction) writeRecord(name string) error {
	if err := writeJournal(t.fs, name, t.record(name, committed)); err != nil {
		if removeErr := t.fs.Remove(name); removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
			return fmt.Errorf("the outputs are all old or all new, but which is unknown: %w", errors.Join(err, removeErr))
		}
		return err
	}
	return nil
}

// Close undoes whatever was not committed and removes the staging folders. What
// it cannot remove, the next job to use the folder does.
func (t *Transaction) Close() {
	_ = t.end() // A failed sync matters only to Commit.
	if t.IsAttempt() {
		return
	}
	for _, o := range t.outputs {
		err := o.close()
		if err != nil {
			t.logger.Warn("an output's staging folder is left for the next job to settle", "folder", o.Dir, "error", err)
		}
	}
	for _, o := range slices.Backward(t.outputs) {
		for _, dir := range slices.Backward(o.made) {
			_ = t.fs.Remove(dir) // Succeeds only where nothing was committed.
		}
	}
	t.outputs = nil
}

func release(lock io.Closer) {
	if lock != nil {
		_ = lock.Close() // Closing the descriptor drops the lock whatever it returns.
	}
}
