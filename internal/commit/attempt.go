package commit

import (
	"cmp"
	"path/filepath"

	"github.com/mr2/mr2/internal/storage"
)

const attemptsName = "attempts"

// StageOnly makes the transaction that of one attempt at a task in another process.
// Commit then only makes its files durable, in a folder of its own, for the job to Adopt.
func (t *Transaction) StageOnly(attempt string) { t.attempt = attempt }

// IsAttempt reports whether StageOnly was called.
func (t *Transaction) IsAttempt() bool { return t.attempt != "" }

func (o *Output) openAttempt(dir string) (err error) {
	o.Dir, err = o.FS.Resolve(dir)
	o.work = filepath.Join(o.Dir, ControlName, o.transaction.id, attemptsName, o.transaction.attempt)
	return err
}

// Adopt stages an attempt's file, in the background. A failure fails the commit.
// The files of attempts that are not adopted go with the staging folder.
func (o *Output) Adopt(attempt, name string) {
	from, to := filepath.Join(o.work, attemptsName, attempt, stagedName, name), o.Staged(name)
	o.transaction.mu.RLock()
	defer o.transaction.mu.RUnlock()
	if o.transaction.ended {
		return
	}
	o.transaction.syncs.Go(func() error {
		if err := o.mkdir(filepath.Dir(to)); err != nil {
			return err
		} else if !storage.IsObject(to) {
			return o.FS.Rename(from, to)
		}
		// Renaming would copy it, so an empty object stands in for it until the commit does.
		o.mu.Lock()
		if o.adopted == nil {
			o.adopted = map[string]string{}
		}
		o.adopted[to] = from
		o.mu.Unlock()
		_, err := o.FS.Stat(from)
		return cmp.Or(err, storage.WriteFile(o.FS, to, nil))
	})
}
