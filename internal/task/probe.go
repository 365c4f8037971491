package task

import (
	"github.com/mr2/mr2/internal/base/pool"
)

// Probe is a look at a source's data that must come before any task reads it. It is plain data of a
// type that is registered with encoding/gob, so that the process which plans the job need read none.
type Probe interface {
	// Run has one buffer and one file.
	Run(t *Task) (answer []byte, _ error)
}

// Probe returns the answer of each.
func (j *Job) Probe(probes []Probe) ([][]byte, error) {
	if len(probes) == 0 {
		return nil, nil
	} else if j.Delegate != nil {
		return j.Delegate(probes)
	}
	answers := make([][]byte, len(probes))
	return answers, j.Parallel(len(probes), pool.Need{Buffers: 1, Files: 1}, func(t *Task, i int) (err error) {
		answers[i], err = probes[i].Run(t)
		return err
	})
}
