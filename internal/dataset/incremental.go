package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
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
		return false, fmt.Errorf("%s: %w by an earlier run of %q: restore it with its time, "+
			"or give the option RereadChanged or IgnoreChanged", input, ErrChanged, job.Entry.Name)
	}
	return c == RereadOnChange, nil
}

// input is a file as a ledger knows it.
type input struct {
	*File
	name, version string
	digest        func() (string, error)
	// isImpostor is set if a ledger has another file under this name and version.
	isImpostor bool
}

// isKnown reports whether an input was read before, as it is and under its name.
func (in input) isKnown(known map[string]ledger.Input) bool {
	return known[in.name].Version == in.version && !in.isImpostor
}

// inputsOf names files so that each is the same from any folder, and through any link to its own.
func inputsOf(job *task.Job, files []File) ([]input, error) {
	paths, err := resolveAll(job.FS, files)
	if err != nil {
		return nil, err
	}
	inputs := make([]input, len(files))
	for i := range files {
		f := &files[i]
		if f.Size < 0 {
			return nil, fmt.Errorf("%s is a pipe, so nothing tells whether it is new", f.Path)
		}
		inputs[i] = input{File: f, name: strconv.Quote(filepath.ToSlash(paths[i])), version: f.version()}
		inputs[i].digest = sync.OnceValues(func() (string, error) { return f.digest(job.FS) })
	}
	return inputs, nil
}

func (f *File) version() string {
	return fmt.Sprint(f.Size, " ", cmp.Or(f.Version, strconv.FormatInt(f.Modified.UnixNano(), 10)))
}

// resolveAll returns the files' paths with their folders resolved.
func resolveAll(files storage.FS, listed []File) (paths []string, err error) {
	folders := map[string]string{}
	for _, f := range listed {
		folder, base := filepath.Split(f.Path)
		if folders[folder] == "" {
			if folders[folder], err = files.Resolve(cmp.Or(folder, ".")); err != nil {
				return nil, err
			}
		}
		paths = append(paths, filepath.Join(folders[folder], base))
	}
	return paths, nil
}

// recall returns what earlier runs have read with the name or the version of one of some inputs.
func recall(job *task.Job, inputs []input) (map[string]ledger.Input, error) {
	names, versions := map[string]bool{}, map[string]bool{}
	for _, in := range inputs {
		names[in.name], versions[in.version] = true, true
	}
	return job.Entry.Recall(job.Context, func(name, version string) bool { return names[name] || versions[version] })
}

// unread returns the files that no committed run has read, and enters them as read.
func (c OnChange) unread(job *task.Job, paths []string, files []File) (unread []File, _ error) {
	inputs, err := inputsOf(job, files)
	if err != nil {
		return nil, err
	}
	known, err := recall(job, inputs)
	if err != nil {
		return nil, err
	}
	if err := findImpostors(job, inputs, known); err != nil {
		return nil, err
	}
	newNames, err := c.findMoves(job, paths, inputs, known)
	if err != nil {
		return nil, err
	}
	job.Entry.Move(known, newNames)
	arrived := lo.Invert(newNames)
	for _, in := range inputs {
		reads := !lo.HasKey(known, in.name)
		if !reads && !in.isKnown(known) && !lo.HasKey(arrived, in.name) {
			if reads, err = c.Rereads(job, in.Path); err != nil {
				return nil, err
			}
		}
		if !reads {
			continue
		}
		digest, err := in.digest()
		if err != nil {
			return nil, err
		}
		job.Entry.Read[in.name] = ledger.Input{Version: in.version, Digest: digest, Touched: in.Touched}
		unread = append(unread, *in.File)
	}
	job.Note(fmt.Sprintf("read before: %d of %d files", len(files)-len(unread), len(files)))
	return unread, nil
}
