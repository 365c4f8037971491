package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/mr2/mr2/internal/task"
)

// OnChange is what an incremental source does with an input that has changed since it was read.
type OnChange int

// The choices.
const (
	FailOnChange OnChange = iota
	RereadOnChange
	IgnoreChange
)

// ErrChanged is the error of FailOnChange.
var ErrChanged = errors.New("it has changed since it was read")

// Rereads reports whether an input that has changed is to be read again.
func (c OnChange) Rereads(job *task.Job, input string) (bool, error) {
	if c == FailOnChange {
		return false, fmt.Errorf("%s: %w by an earlier run of %q: restore it, or give the option RereadChanged or IgnoreChanged", input, ErrChanged, job.Entry.Name)
	}
	return c == RereadOnChange, nil
}

// unread returns the files that no committed run has read, and enters them as read.
func (c OnChange) unread(job *task.Job, files []File) (unread []File, err error) {
	folders := map[string]string{} // A file is the same from any folder and through any link to its own.
	for _, f := range files {
		folder, base := filepath.Split(f.Path)
		if f.Size < 0 {
			return nil, fmt.Errorf("%s is a pipe, so nothing tells whether it is new", f.Path)
		} else if folders[folder] == "" {
			if folders[folder], err = job.FS.Resolve(cmp.Or(folder, ".")); err != nil {
				return nil, err
			}
		}
		name := strconv.Quote(filepath.ToSlash(filepath.Join(folders[folder], base)))
		version := fmt.Sprint(f.Size, " ", cmp.Or(f.Version, strconv.FormatInt(f.Modified.UnixNano(), 10)))
		before, wasRead := job.Entry.Before.Versions[name]
		reads := !wasRead
		if wasRead && before != version {
			if reads, err = c.Rereads(job, f.Path); err != nil {
				return nil, err
			}
		}
		if reads {
			unread, job.Entry.Read[name] = append(unread, f), version
		}
	}
	job.Note(fmt.Sprintf("read before: %d of %d files", len(files)-len(unread), len(files)))
	return unread, nil
}
