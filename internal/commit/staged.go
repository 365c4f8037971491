package commit

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/samber/lo"
)

// stagedEntry is a file or a folder that waits for the commit, by the name that it will have.
type stagedEntry struct {
	name  string
	isDir bool
}

// Staged returns where the file of this name, relative to the output, waits. There it is
// hidden and has no extension, so that no other program's glob finds it.
func (o *Output) Staged(name string) string {
	return filepath.Join(o.stagedFolder(filepath.Dir(name)), disguise(name))
}

func disguise(name string) string {
	return fmt.Sprintf(".%.16x", sha256.Sum256([]byte(filepath.Base(name))))
}

func (o *Output) stagedFolder(dir string) string { return filepath.Join(o.work, stagedName, dir) }

// stage makes a file's folder, and lists the file as staged.
func (o *Output) stage(name string) error {
	if err := o.mkdir(o.stagedFolder(filepath.Dir(name))); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for isDir := false; name != "."; name, isDir = filepath.Dir(name), true {
		dir := filepath.Dir(name)
		if o.staged[dir] == nil {
			o.staged[dir] = map[string]bool{}
		}
		o.staged[dir][filepath.Base(name)] = isDir
	}
	return nil
}

// unlist reverses stage. It returns the folders that are empty now, innermost first.
func (o *Output) unlist(name string) (emptied []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for {
		dir := filepath.Dir(name)
		delete(o.staged[dir], filepath.Base(name))
		if dir == "." || len(o.staged[dir]) > 0 {
			return emptied
		}
		delete(o.staged, dir)
		emptied, name = append(emptied, dir), dir
	}
}

// stagedIn lists a staged folder by name. Like isStagedFolder, it is for the commit, when no task runs.
func (o *Output) stagedIn(dir string) []stagedEntry {
	return lo.Map(slices.Sorted(maps.Keys(o.staged[dir])), func(name string, _ int) stagedEntry {
		return stagedEntry{name, o.staged[dir][name]}
	})
}

func (o *Output) isStagedFolder(name string) bool { return o.staged[name] != nil }

// stagedFiles returns the moves of each file that a planned move installs.
func (o *Output) stagedFiles(planned Move) []Move {
	if !o.isStagedFolder(planned.From) {
		return []Move{planned}
	}
	return lo.FlatMap(o.stagedIn(planned.From), func(e stagedEntry, _ int) []Move {
		return o.stagedFiles(Move{From: filepath.Join(planned.From, e.name), To: filepath.Join(planned.To, e.name)})
	})
}

// StagedFolders lists the folders, relative to the output, that files are staged in.
func (o *Output) StagedFolders() []string {
	return lo.Filter(slices.Sorted(maps.Keys(o.staged)), func(dir string, _ int) bool {
		return slices.Contains(lo.Values(o.staged[dir]), false)
	})
}

// relative returns a path in the output as a journal holds it.
func (o *Output) relative(path string) string { return lo.Must(filepath.Rel(o.Dir, path)) }
