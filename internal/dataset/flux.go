package dataset

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// watchForFlux fails the job, before its commit, if it may have read a part of a row. With whole, no file may change at all.
func watchForFlux(job *task.Job, files []File, whole bool) {
	job.BeforeCommit(func() error {
		for i := range files {
			if f := &files[i]; f.Size >= 0 && f.Version == "" {
				if err := f.checkAtRest(job.FS, whole); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (f *File) checkAtRest(files storage.FS, whole bool) error {
	now, err := files.Stat(f.Path)
	if errors.Is(err, fs.ErrNotExist) || storage.IsNotFolder(err) { // It was read as it was listed, and has been moved since.
		return nil
	} else if err != nil {
		return err
	}
	if !f.identity.is(now) || now.Size() == f.Size && now.ModTime().Equal(f.Modified) {
		return nil
	}
	if !whole && now.Size() > f.Size { // A log may grow by whole lines.
		if isWhole, err := f.endsWithLine(files); isWhole || err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: %w, while the job ran: run it again when the file is complete", f.Path, ErrChanged)
}

func (f *File) endsWithLine(files storage.FS) (bool, error) {
	if f.Size == 0 {
		return true, nil
	}
	opened, err := files.Open(f.Path)
	if err != nil {
		return false, err
	}
	var last [1]byte
	_, err = opened.ReadAt(last[:], f.Size-1)
	return last[0] == '\n', errors.Join(err, opened.Close())
}
