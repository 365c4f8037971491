package commit

import (
	"errors"

	"github.com/mr2/mr2/internal/storage"
)

// committer is what one kind of storage does to make an output's moves count together with
// those of the other outputs. Whatever it does after an intent is written may be interrupted and run again.
type committer interface {
	// open runs once a job has its staging folder, with the output locked.
	open(o *Output) error
	// create stages a file, and unstage takes it back once it is closed.
	create(o *Output, name string) (storage.Writer, error)
	unstage(o *Output, name string) error
	// discard removes a job's staging folder, and all else that it staged.
	discard(dir, work string) error
	// adopt makes a file that another process staged count as staged here.
	adopt(o *Output, attempt, name string) error
	// expand returns a Policy's moves file by file, as the intent holds them.
	expand(o *Output, moves Moves) (Moves, error)
	// put makes a whole journal appear under name, durably.
	put(name string, journal []byte) error

	// prepare runs before the commit point, and undo reverses it. finish runs after the commit point.
	prepare(dir, work string, moves Moves) error
	undo(dir, work string, moves Moves) error
	finish(dir, work string, moves Moves) error
	// dismiss reports whether a committed intent of another output is gone, so that the record may go.
	dismiss(intent string) (bool, error)

	// fences reports whether a record here keeps a job that was taken for dead from committing.
	fences() bool
	// propose runs before any intent points to the record. commit is the commit point: after
	// an error that is not ErrInDoubt, the record does not commit the job.
	propose(name string, record commitRecord) error
	commit(name string, record commitRecord) error
	// decide reports whether a record commits its job. If it does not, it never will.
	decide(name string) (bool, error)
}

// committerOf returns the committer of a path.
func committerOf(f storage.FS, path string) committer {
	if store, ok := storage.StoreOf(f, path); ok {
		return uploader{store}
	}
	return renamer{f}
}

var (
	// ErrCommitted marks an error after the commit point.
	ErrCommitted = errors.New("the job has committed")
	// ErrInDoubt marks an error at the commit point that hides whether it was passed.
	ErrInDoubt = errors.New("the outputs are all old or all new, but which is unknown")
)
