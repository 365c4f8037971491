// Package dataset treats folders of files as inputs and outputs, whatever the files' format.
package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// List returns the files that paths name, each a file, a folder or a glob. A
// folder gives all the files below it by name, except hidden and _ ones that are no k=v folders.
func List(job *task.Job, paths []string) ([]File, error) {
	return lister{job: job}.list(paths)
}

func (l lister) list(paths []string) ([]File, error) {
	for _, path := range paths {
		if err := l.addPath(path); err != nil {
			return nil, err
		}
	}
	return l.files, nil
}

type lister struct {
	job   *task.Job
	files []File
	// complete is set on meeting a job's marker, which shows that no files is no mistake.
	complete bool
	// locked is set while commits are held off.
	locked bool
	// mayBeEmpty takes a folder with no matching file for no mistake.
	mayBeEmpty bool
}

const globCharacters = "*?["

// splitPattern returns the start of a path that has no wildcard, and the elements after that.
func splitPattern(files storage.FS, path string) (root string, pattern []string) {
	if _, err := files.Stat(path); err == nil { // A name that exists is never a pattern.
		return path, nil
	}
	for root = path; strings.ContainsAny(root, globCharacters); root = filepath.Dir(root) {
		pattern = slices.Insert(pattern, 0, filepath.Base(root))
	}
	return root, pattern
}

func (l *lister) addPath(path string) error {
	before := len(l.files)
	l.complete = false
	root, pattern := splitPattern(l.job.FS, path)
	err := l.settle(root, func() error { return l.add(root, pattern, nil) })
	if err == nil && len(l.files) == before && !l.complete && !l.mayBeEmpty {
		return fmt.Errorf("%s: %w: it names no input files", path, fs.ErrNotExist)
	}
	return err
}

func (l *lister) settle(path string, list func() error) error {
	if l.locked {
		return list()
	}
	before := len(l.files)
	return commit.Settled(l.job.Context, l.job.FS, path, func(locked bool) error {
		l.files, l.locked = l.files[:before], locked
		defer func() { l.locked = false }()
		return list()
	})
}

// add lists what the rest of a pattern matches below path.
func (l *lister) add(path string, pattern []string, above []fs.FileInfo) error {
	info, err := l.job.FS.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(above) > 0 && storage.IsObject(path): // Some stores list a folder after its last object.
		return nil
	case err != nil:
		var pathErr *fs.PathError
		if errors.As(err, &pathErr) {
			return fmt.Errorf("%s: %w", path, pathErr.Err)
		}
		return err
	case !info.IsDir():
		if len(pattern) == 0 {
			l.addFile(path, info)
		}
		return nil
	case slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }):
		return fmt.Errorf("%s: links lead in a circle", path)
	}
	entries, err := l.job.FS.ReadDir(path)
	if err != nil {
		return err
	}
	if !l.locked && len(above) > 0 &&
		slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == commit.ControlName || e.Name() == commit.SuccessName }) {
		return l.settle(path, func() error { return l.add(path, pattern, above[:0]) })
	}
	l.files = slices.Grow(l.files, len(entries)) // Growing step by step would double the peak for a large folder.
	for _, entry := range entries {
		name := entry.Name()
		l.complete = l.complete || name == commit.SuccessName && len(pattern) == 0
		hidden := isHiddenEntry(entry)
		matches := !hidden
		if len(pattern) > 0 {
			if matches, err = filepath.Match(pattern[0], name); err != nil {
				return fmt.Errorf("%s: %w", pattern[0], err)
			}
			matches = matches && (!hidden || IsHidden(pattern[0]))
		}
		if !matches {
			continue
		} else if len(pattern) <= 1 && entry.Type().IsRegular() && storage.IsObject(path) {
			// Its listing says all that a request for it would.
			l.addFile(filepath.Join(path, name), lo.Must(entry.Info()))
		} else if err := l.add(filepath.Join(path, name), pattern[min(1, len(pattern)):], append(above, info)); err != nil {
			return err
		}
	}
	return l.job.Context.Err()
}

func (l *lister) addFile(path string, listed fs.FileInfo) {
	l.files = append(l.files, *fileOf(path, listed))
}

func fileOf(path string, listed fs.FileInfo) *File {
	path = storage.DisplayPath(path)
	file := &File{Path: path, Size: listed.Size(), Modified: listed.ModTime(), Version: storage.VersionOf(listed)}
	file.identity, file.Touched = identityOf(listed), touchedAt(listed)
	file.Input = task.Input{Name: path, Partition: PartitionOf(filepath.Dir(path))}
	if !listed.Mode().IsRegular() {
		file.Size = -1
	}
	return file
}

func isHiddenEntry(e fs.DirEntry) bool {
	if isLock, _ := filepath.Match("~$*.xls*", strings.ToLower(e.Name())); isLock && !e.IsDir() {
		// Excel keeps one beside an open workbook.
		return true
	}
	return IsHidden(e.Name()) && (e.Name()[0] == '.' || !e.IsDir() || !strings.Contains(e.Name(), "="))
}
