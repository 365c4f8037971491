package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// read is what one source of a job has read.
type read struct {
	paths  []string
	target *Target
	// listed are all files that its paths and its filter chose, and files those that it did not leave out as read before.
	listed, files []File
}

type readsKey struct{}

func readsOf(job *task.Job) *[]read {
	return task.Shared(job, readsKey{}, func() *[]read { return new([]read) })
}

// rewrite checks a commit that replaces files, against what its job has read of the same folder.
type rewrite struct {
	*commit.Output
	job    *task.Job
	layout *Layout
	reads  *[]read
	mode   commit.Mode
}

// folderOf names the partition that a file of the output is in.
func folderOf(name string) string { return strings.TrimSuffix(filepath.Dir(name), ".") }

// within returns those of the files that lie in the output, by their names there.
func (r rewrite) within(files []File) (map[string]File, error) {
	paths, err := resolveAll(r.FS, files)
	found := map[string]File{}
	for i, path := range paths {
		if name, ok := storage.Within(r.Dir, path); ok {
			found[name] = files[i]
		}
	}
	return found, err
}

// list is for a folder that is locked already. One that is missing has no files.
func (r rewrite) list(paths ...string) (files []File, _ error) {
	for _, path := range paths {
		more, err := lister{job: r.job, locked: true, mayBeEmpty: true}.list([]string{path})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		files = append(files, more...)
	}
	return files, nil
}

// approve returns what goes although nothing takes its place, or why the commit would lose rows.
func (r rewrite) approve() (dropped []string, _ error) {
	own, err := r.ownReads()
	if err != nil {
		return nil, err
	}
	if isPartial, err := r.job.Entry.IsPartial(r.job.Context); err != nil || len(own) == 0 && !isPartial {
		return nil, err
	}
	written := lo.Map(r.StagedFolders(), func(dir string, _ int) string { return strings.TrimSuffix(dir, ".") })
	seen := map[string]File{}
	for _, source := range own {
		files, err := r.within(source.files)
		if err != nil {
			return nil, err
		}
		maps.Copy(seen, files)
	}
	present, err := r.present(lo.Union(written, lo.Map(lo.Keys(seen), func(name string, _ int) string { return folderOf(name) })))
	if err != nil {
		return nil, err
	}
	isReplaced := func(name string) bool { return r.mode == commit.Replace || slices.Contains(written, folderOf(name)) }
	if err := r.checkUnchanged(own, isReplaced); err != nil {
		return nil, err
	}
	replaced, err := r.job.Replaced(task.Replacement{
		Output: storage.DisplayPath(r.Dir), ByPartition: r.mode == commit.ReplacePartitions, Present: lo.Keys(present), Written: written,
		Read: lo.Keys(lo.PickBy(present, func(_ string, names []string) bool {
			return lo.EveryBy(names, func(name string) bool { return lo.HasKey(seen, name) })
		})),
		Instead: "write it with files.Append()",
	})
	if err != nil {
		return nil, err
	}
	if err := r.checkColumns(own, replaced); err != nil || r.mode == commit.Replace {
		return nil, err
	}
	for _, folder := range lo.Without(replaced, written...) {
		isParent := func(other string) bool { return strings.HasPrefix(other, folder+string(filepath.Separator)) }
		if folder == "" || slices.ContainsFunc(written, isParent) || lo.SomeBy(lo.Keys(present), isParent) {
			dropped = append(dropped, present[folder]...)
		} else {
			dropped = append(dropped, folder)
		}
	}
	slices.Sort(dropped)
	return dropped, nil
}

// ownReads returns the sources that could find files in the output, each with only the paths that could.
func (r rewrite) ownReads() (own []read, _ error) {
	for _, source := range *r.reads {
		listed, err := r.within(source.listed)
		if err != nil {
			return nil, err
		}
		source.paths = lo.Filter(source.paths, func(path string, _ int) bool {
			root, _ := splitPattern(r.FS, path)
			root, err := r.FS.Resolve(root)
			return len(listed) > 0 || err == nil && (lo.T2(storage.Within(root, r.Dir)).B || lo.T2(storage.Within(r.Dir, root)).B)
		})
		if len(source.paths) > 0 {
			own = append(own, source)
		}
	}
	return own, nil
}

// present returns the names of the files by their folder. Unless all is replaced, only those at or below the given folders count.
func (r rewrite) present(folders []string) (map[string][]string, error) {
	if r.mode == commit.Replace {
		folders = []string{""}
	}
	files, err := r.list(lo.Map(folders, func(folder string, _ int) string { return filepath.Join(r.Dir, folder) })...)
	if err != nil {
		return nil, err
	}
	found, err := r.within(files)
	return lo.GroupBy(lo.Keys(found), folderOf), err
}

// checkUnchanged lists each source again. What is replaced must be as the source saw it.
func (r rewrite) checkUnchanged(own []read, isReplaced func(name string) bool) error {
	for _, source := range own {
		files, err := r.list(source.paths...)
		if err == nil {
			files, err = source.target.Prune(files)
		}
		before, beforeErr := r.within(source.listed)
		now, nowErr := r.within(files)
		if err := errors.Join(err, beforeErr, nowErr); err != nil {
			return err
		}
		for _, name := range lo.Union(lo.Keys(before), lo.Keys(now)) {
			a, b := before[name], now[name]
			if isReplaced(name) && (a.version() != b.version() || a.Touched != b.Touched) {
				return fmt.Errorf("%w: the job would overwrite %s, where another has changed %s after this one read it",
					ledger.ErrConflict, storage.DisplayPath(r.Dir), name)
			}
		}
	}
	return nil
}
