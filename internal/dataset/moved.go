package dataset

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// A move keeps a file's size, time and bytes. Another day's file with the same name and bytes has another time.
// So a file is one that was read before if all three are the same, and that one has left its place.

// findImpostors marks the inputs that have the name, size and time of a file that was read, but other bytes. Files that are
// written or unpacked together often share a size and a time. So as not to open all, it looks at those that were touched since
// they were last seen, and at those that could have changed places with a stranger.
func findImpostors(job *task.Job, inputs []input, known map[string]ledger.Input) error {
	strange := lo.Keyify(lo.FilterMap(inputs, func(in input, _ int) (string, bool) { return in.version, !in.isKnown(known) }))
	for i, in := range inputs {
		before := known[in.name]
		isSuspect := in.Touched != before.Touched || lo.HasKey(strange, in.version)
		if !isSuspect || !in.isKnown(known) || before.Digest == "" {
			continue
		}
		digest, err := in.digest()
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // What was read may be put away at any time.
			continue
		} else if err != nil {
			return err
		}
		inputs[i].isImpostor = digest != before.Digest
		if digest == before.Digest {
			job.Entry.Revise(in.name, ledger.Input{Version: in.version, Digest: digest, Touched: in.Touched})
		}
	}
	return nil
}

// findMoves returns the new name of each known input that has moved, by its former one.
func (c OnChange) findMoves(job *task.Job, paths []string, inputs []input, known map[string]ledger.Input) (map[string]string, error) {
	inPlace, strangers := lo.FilterReject(inputs, func(in input, _ int) bool { return in.isKnown(known) })
	if len(strangers) == 0 || len(known) == 0 {
		return nil, nil
	}
	if slices.ContainsFunc(strangers, func(in input) bool { return lo.HasKey(known, in.name) }) {
		// A file that has made way for a namesake may be in a folder that no pattern matches.
		nearby, err := inputsNear(job, paths)
		if err != nil {
			return nil, err
		}
		more, err := recall(job, nearby)
		if err != nil {
			return nil, err
		}
		maps.Copy(known, more)
		strangers = append(strangers, lo.Reject(nearby, func(in input, _ int) bool { return lo.HasKey(known, in.name) })...)
	}
	absent := lo.Without(slices.Sorted(maps.Keys(known)), lo.Map(inPlace, func(in input, _ int) string { return in.name })...)
	byVersion := lo.GroupBy(absent, func(name string) string { return known[name].Version })
	newNames := map[string]string{}
	for _, in := range lo.UniqBy(strangers, func(in input) string { return in.name }) {
		candidates := byVersion[in.version]
		for i, former := range candidates {
			hasMoved, err := c.hasMoved(job, former, known[former].Digest, in)
			if err != nil {
				return nil, err
			} else if hasMoved {
				newNames[former] = in.name
				byVersion[in.version] = slices.Delete(candidates, i, i+1)
				break
			}
		}
	}
	return newNames, nil
}

// inputsNear lists all files below the folders that paths start in.
func inputsNear(job *task.Job, paths []string) ([]input, error) {
	folders := lo.Map(paths, func(path string, _ int) string {
		root, _ := splitPattern(job.FS, path)
		if info, err := job.FS.Stat(root); err == nil && !info.IsDir() {
			return filepath.Dir(root)
		}
		return root
	})
	files, err := lister{job: job, mayBeEmpty: true}.list(lo.Uniq(folders))
	if err != nil { // They are not the job's input, so what is wrong there is not its business.
		return nil, job.Context.Err()
	}
	return inputsOf(job, lo.Filter(files, func(f File, _ int) bool { return f.Size >= 0 }))
}

// hasMoved reports whether an input is the one that the ledger has under another name, with the same version.
func (c OnChange) hasMoved(job *task.Job, former, digest string, in input) (bool, error) {
	path, err := strconv.Unquote(former)
	if err != nil || storage.IsObject(path) != storage.IsObject(in.Path) {
		return false, nil
	}
	if digest == "" && filepath.Base(path) != filepath.Base(in.Path) {
		return false, nil
	}
	if digest != "" {
		if now, err := in.digest(); err != nil || now != digest {
			return false, err
		}
	}
	// A project that was copied with its outputs leaves the originals in place.
	isCopy := !storage.IsAbs(in.Path) && strings.HasSuffix(path, "/"+filepath.ToSlash(filepath.Clean(in.Path)))
	if isThere, err := isStillAt(job.FS, path, ledger.Input{Version: in.version, Digest: digest}); err != nil || isThere && !isCopy {
		return false, err
	}
	if digest != "" || !storage.IsObject(path) {
		return true, nil
	}
	// An object's time does not survive a move, so only one to a folder further down is beyond doubt.
	if _, isBelow := storage.Within(filepath.Dir(path), in.Path); isBelow || c != FailOnChange {
		return isBelow || c == IgnoreChange, nil
	}
	return false, fmt.Errorf("%s has the name and bytes of %s, which an earlier run read and which is gone: %w: "+
		"give the option IgnoreChanged if it was moved, or RereadChanged if it is new", in.Path, storage.DisplayPath(path), ErrChanged)
}

func isStillAt(files storage.FS, path string, read ledger.Input) (bool, error) {
	info, err := files.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || storage.IsNotFolder(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	file := fileOf(path, info)
	if file.version() != read.Version || read.Digest == "" {
		return file.version() == read.Version, nil
	}
	digest, err := file.digest(files)
	return digest == read.Digest, err
}

// digest hashes the two ends of a file. It is empty for an object, whose version is a hash already.
func (f *File) digest(files storage.FS) (string, error) {
	const endSize = 32 << 10
	if f.Version != "" {
		return "", nil
	}
	opened, err := f.Open(files)
	if err != nil {
		return "", err
	}
	head := min(f.Size, endSize)
	tail := min(f.Size-head, endSize)
	ends, err := io.ReadAll(io.MultiReader(io.NewSectionReader(opened, 0, head), io.NewSectionReader(opened, f.Size-tail, tail)))
	return strconv.FormatUint(xxh3.Hash(ends), 36), errors.Join(err, opened.Close())
}
