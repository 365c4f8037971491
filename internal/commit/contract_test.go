package commit_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/storage"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// site is two outputs, whose storage stops at a chosen change, as it does for a job that dies.
type site struct {
	fs   storage.FS
	dirs []string
	// left is how many changes still succeed.
	left atomic.Int64
}

// eachCommitter runs a test on a file system, on an object store, and with an output on each.
func eachCommitter(t *testing.T, test func(t *testing.T, newSite func() *site)) {
	for name, inStore := range map[string][]bool{"renaming": {false, false}, "objects": {true, true}, "both": {false, true}} {
		t.Run(name, func(t *testing.T) {
			test(t, func() *site {
				s, dir := &site{}, t.TempDir()
				s.left.Store(math.MaxInt64)
				spend := func() error { return lo.Ternary(s.left.Add(-1) < 0, io.ErrClosedPipe, nil) }
				disk := &HookFS{Before: func(op, _ string) error {
					if slices.Contains([]string{"create", "rename", "remove", "mkdir"}, op) {
						return spend()
					}
					return nil
				}}
				s.fs = storage.Mount(t.Context(), disk, memoryStore{
					mu:      new(sync.Mutex),
					objects: fstest.MapFS{},
					locks:   new(sync.Map),
					uploads: map[string]*upload{},
					before:  spend,
				}, "")
				for i, isObject := range inStore {
					s.dirs = append(s.dirs, filepath.Join(lo.Ternary(isObject, "s3://bucket", dir), fmt.Sprint("out", i)))
				}
				return s
			})
		})
	}
}

func stageFile(o *commit.Output, name, text string) (*commit.File, error) {
	file, err := o.Create(name)
	if err == nil {
		_, err = io.WriteString(file, text)
		file.Finish()
	}
	return file, err
}

// write commits what fill stages in each output.
func (s *site) write(t *testing.T, mode commit.Mode, fill func(job string, o *commit.Output) error) error {
	job := commit.NewJobID()
	transaction := commit.Begin(s.fs, job, 1, slog.New(slog.DiscardHandler))
	defer transaction.Close()
	for _, dir := range s.dirs {
		o, err := transaction.Add(t.Context(), dir, mode)
		if err == nil {
			err = fill(job, o)
		}
		if err != nil {
			return err
		}
	}
	return transaction.Commit(t.Context())
}

func filesOf(text string, names ...string) func(string, *commit.Output) error {
	return func(_ string, o *commit.Output) (err error) {
		for _, name := range names {
			err = errors.Join(err, lo.T2(stageFile(o, name, text)).B)
		}
		return err
	}
}

// read returns the data files of the outputs, which must have the same.
func (s *site) read(t *testing.T) string {
	var list func(dir, below string) string
	list = func(dir, below string) (found string) {
		for _, entry := range lo.Must(s.fs.ReadDir(filepath.Join(dir, below))) {
			if name := path.Join(below, entry.Name()); entry.IsDir() && name != commit.ControlName {
				found += list(dir, name)
			} else if !entry.IsDir() && name != commit.SuccessName && name != storage.LockName {
				found += fmt.Sprintf("%s=%s ", name, lo.Must(storage.ReadFile(s.fs, filepath.Join(dir, name))))
			}
		}
		return found
	}
	seen := make([]string, len(s.dirs))
	for i, dir := range s.dirs {
		OK(t, commit.Settled(t.Context(), s.fs, dir, func(bool) error {
			seen[i] = list(dir, "")
			return nil
		}))
	}
	Equal(t, seen[0], seen[1])
	return seen[0]
}

func TestTheModes(t *testing.T) {
	eachCommitter(t, func(t *testing.T, newSite func() *site) {
		s := newSite()
		OK(t, s.write(t, commit.FailIfPresent, filesOf("1", "a/f-0", "b/f-0")))
		Equal(t, errors.Is(s.write(t, commit.FailIfPresent, filesOf("x", "c/f-0")), commit.ErrExists), true)
		OK(t, s.write(t, commit.Append, filesOf("2", "a/f-0")))
		OK(t, s.write(t, commit.ReplacePartitions, filesOf("3", "b/f-0")))
		Equal(t, s.read(t), "a/f-0=1 a/f-1=2 b/f-0=3 ")
		OK(t, s.write(t, commit.Replace, filesOf("4", "f-0")))
		Equal(t, s.read(t), "f-0=4 ")
	})
}

func TestDyingAtAnyChangeLeavesWhatTheErrorSays(t *testing.T) {
	eachCommitter(t, func(t *testing.T, newSite func() *site) {
		const before, after = "a/f-0=old b/f-0=old ", "b/f-0=new c/f-0=new "
		for changes, survived := int64(0), false; !survived; changes++ {
			s := newSite()
			OK(t, s.write(t, commit.Replace, filesOf("old", "a/f-0", "b/f-0")))
			s.left.Store(changes)
			err := s.write(t, commit.Replace, filesOf("new", "b/f-0", "c/f-0"))
			survived = s.left.Swap(math.MaxInt64) >= 0
			got, want := s.read(t), lo.Ternary(err == nil || errors.Is(err, commit.ErrCommitted), after, before)
			if !errors.Is(err, commit.ErrInDoubt) || got != after {
				Equal(t, []any{changes, got}, []any{changes, want})
			}
		}
	})
}

func TestOnlyWhatWasKeptIsCommitted(t *testing.T) {
	eachCommitter(t, func(t *testing.T, newSite func() *site) {
		s := newSite()
		OK(t, s.write(t, commit.Replace, func(job string, o *commit.Output) error {
			OK(t, lo.Must(stageFile(o, "failed/f-0", "x")).Unstage())
			for _, text := range []string{"lost", "adopted"} {
				attempt := commit.BeginAttempt(s.fs, job, 1)
				theirs := lo.Must(attempt.Add(t.Context(), o.Dir, nil))
				OK(t, errors.Join(filesOf(text, "a/f-0")(job, theirs), attempt.Commit(t.Context())))
				attempt.Close()
				if text == "adopted" {
					o.Adopt(theirs.Attempt, "a/f-0")
				}
			}
			return nil
		}))
		Equal(t, s.read(t), "a/f-0=adopted ")
	})
}

func TestAReadThatAFirstCommitOverlapsIsRepeated(t *testing.T) {
	eachCommitter(t, func(t *testing.T, newSite func() *site) {
		s, reads := newSite(), 0
		OK(t, commit.Settled(t.Context(), s.fs, s.dirs[0], func(bool) error {
			reads++
			if reads == 1 {
				return s.write(t, commit.Replace, filesOf("new", "f-0"))
			}
			return nil
		}))
		Equal(t, reads, 2)
	})
}

func TestAReadRemovesADeadJobsLockAndLeavesALiveOne(t *testing.T) {
	disk, dir := &HookFS{}, Folder(t, map[string]string{"f-0": "kept", storage.LockName: ""})
	read := func() map[string]string {
		OK(t, commit.Settled(t.Context(), disk, dir, func(bool) error { return nil }))
		return Tree(t, dir)
	}
	Equal(t, read(), map[string]string{"f-0": "kept"})
	live := lo.Must(disk.Lock(t.Context(), dir))
	Equal(t, read(), map[string]string{"f-0": "kept", storage.LockName: ""})
	OK(t, live.Close())
}
