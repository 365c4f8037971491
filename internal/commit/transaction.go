// Package commit makes all of a job's files appear together, or none of them.
//
// # Staging
//
// An output is a folder. A job stages its files in .mr2/<job>/new inside it,
// which is always the same file system, and holds a lock on .mr2/<job> for as
// long as it lives. Staged and replaced files have no extension there, so no glob finds them.
//
// # Committing
//
// With every output's folder locked, the job:
//
//  1. writes an intent into each staging folder: the renames that it will make,
//     and where the commit record will be;
//  2. renames old files out of the way and new ones into place, or exchanges whole folders;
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
// That is the course on a file system. Each kind of storage has a committer, which may put step 2
// after the commit point instead, as that of an object store does.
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

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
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
	staging
	logger  *slog.Logger
	entry   *ledger.Entry
	ledgers []Ledger
}

// Begin returns a transaction that syncs up to syncers files at once.
func Begin(fs storage.FS, id string, syncers int, logger *slog.Logger) *Transaction {
	t := &Transaction{staging: staging{fs: fs, id: id}, logger: logger}
	t.syncs.SetLimit(syncers)
	return t
}

// Add implements Outputs. It creates dir if need be.
func (t *Transaction) Add(ctx context.Context, dir string, policy Policy) (*Output, error) {
	return t.add(func(o *Output) error {
		o.policy = policy
		err := o.open(ctx, dir)
		// Another job that gave up on the same new folder may have removed it just now.
		for tries := 0; errors.Is(err, fs.ErrNotExist) && tries < 10; tries++ {
			err = o.open(ctx, dir)
		}
		return err
	})
}

// overlap refuses a folder that is, holds or lies in another output.
func (s *staging) overlap(dir string) error {
	for _, other := range s.outputs {
		if isInside(dir, other.Dir) || isInside(other.Dir, dir) {
			return fmt.Errorf("the outputs %s and %s overlap", other.Dir, dir)
		}
	}
	return nil
}

func isInside(inner, outer string) bool {
	_, ok := storage.Within(outer, inner)
	return ok
}

// Commit publishes every output. After an error other than ErrCommitted and ErrInDoubt
// the old outputs are whole, or will be once they are recovered.
func (t *Transaction) Commit(ctx context.Context) (err error) {
	// Partitions' folders are synced with the intent, since they may move to a twin before it.
	if err := t.flush(false); err != nil || len(t.outputs) == 0 {
		return err
	}
	// One order for all jobs keeps their locks from deadlocking.
	slices.SortFunc(t.outputs, func(a, b *Output) int { return strings.Compare(a.Dir, b.Dir) })
	for _, o := range t.outputs {
		if o.lock, err = Lock(ctx, t.fs, o.Dir); err != nil {
			return err
		}
	}
	keeper := lo.FindOrElse(t.outputs, t.outputs[0], func(o *Output) bool { return committerOf(t.fs, o.Dir).fences() })
	name, record := filepath.Join(keeper.work, recordName), commitRecord{Version: formatVersion}
	for _, o := range t.outputs {
		record.Intents = append(record.Intents, relativeTo(keeper.work, filepath.Join(o.work, intentName)))
	}
	if err := committerOf(t.fs, name).propose(name, record); err != nil {
		return err
	}
	moves := make([]Moves, len(t.outputs))
	for i, o := range t.outputs {
		if moves[i], err = o.policy.Plan(o); err == nil {
			moves[i], err = t.enter(ctx, o, moves[i])
		}
		if err == nil {
			moves[i], err = o.declare(name, moves[i])
		}
		if err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	// Whoever takes a lock from here on finds an intent and decides the record. One who took it before may have changed anything.
	for _, o := range t.outputs {
		if err := errors.Join(storage.Confirm(o.alive), storage.Confirm(o.lock)); err != nil {
			return err
		}
	}
	lasting := storage.Lasting(t.fs) // From here on, cancelling could only leave a mix for longer.
	for i, o := range t.outputs {
		if err := committerOf(lasting, o.Dir).prepare(o.Dir, o.work, moves[i]); err != nil {
			return err
		}
	}
	if err := committerOf(lasting, name).commit(name, record); err != nil {
		return err
	}
	for i, o := range t.outputs {
		if err := committerOf(lasting, o.Dir).finish(o.Dir, o.work, moves[i]); err != nil {
			return fmt.Errorf("%w, and the next read or write by mr2 finishes putting its outputs in place: %w", ErrCommitted, err)
		}
	}
	return nil
}

// Close undoes whatever was not committed and removes the staging folders. What
// it cannot remove, the next job to use the folder does.
func (t *Transaction) Close() {
	_ = t.end() // A failed sync matters only to Commit.
	lasting := storage.Lasting(t.fs)
	for _, o := range t.outputs {
		err := o.close(lasting)
		if err != nil {
			t.logger.Warn("an output's staging folder is left for the next job to settle", "folder", o.Dir, "error", err)
		}
	}
	for _, o := range slices.Backward(t.outputs) {
		for _, dir := range slices.Backward(o.made) {
			_ = lasting.Remove(dir) // Succeeds only where nothing was committed.
		}
	}
	t.outputs = nil
}

func release(lock io.Closer) {
	if lock != nil {
		_ = lock.Close() // Closing the descriptor drops the lock whatever it returns.
	}
}
