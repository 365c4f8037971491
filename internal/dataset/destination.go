package dataset

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/task"
)

// Destination stages a layout's files in an output.
type Destination struct {
	*Layout
	Output *commit.Output
	// Context is the job's.
	Context context.Context
	// Record, if set, receives the files of a successful task, with their checksums.
	Record func(task int, files []task.StagedFile)

	appends bool
	hasRows atomic.Bool
	// placeholder is the name of the first task's file, if that has no rows.
	placeholder string
}

// Keep implements task.Destination.
func (d *Destination) Keep(index int, part task.Part) {
	for _, file := range part.Files {
		if file.Attempt != "" {
			d.Output.Adopt(file.Attempt, file.Name)
		}
		if file.IsPlaceholder {
			d.placeholder = file.Name
		} else {
			d.hasRows.Store(true)
		}
	}
	if d.Record != nil {
		d.Record(index, part.Files)
	}
}

// Finish implements task.Finisher. Other programs fail on a folder with no file, and some on an empty file among others.
func (d *Destination) Finish() error {
	if d.placeholder == "" {
		return nil
	}
	isNeeded := !d.hasRows.Load()
	if isNeeded && d.appends {
		first, err := firstFile(d.Output.FS, d.Output.Dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		isNeeded = first == nil
	}
	if isNeeded {
		return nil
	}
	return d.Output.Withdraw(d.placeholder)
}

// Restage implements task.Restager.
func (d *Destination) Restage(index int, file *task.StagedFile, from string) (err error) {
	if file.Name, err = d.Name(file.Partition, index); err != nil {
		return err
	}
	return d.Output.Restage(from, file.Name)
}

// NewWriter implements task.Destination.
func (d *Destination) NewWriter(step *task.Step) (task.Writer, error) {
	w := &fileWriter{Destination: d, step: step, encoder: d.Format.NewEncoder(step)}
	if len(d.Levels) > 0 {
		return newPartitionedWriter(w), nil
	}
	return wholeWriter{w}, nil
}
