package dataset

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/task"
)

// Open returns the splits of the rows that paths hold and the target's filter keeps.
func Open(job *task.Job, paths []string, format Reader, target *Target) ([]task.Split, error) {
	inputs, err := Choose(job, paths, target)
	if err != nil {
		return nil, err
	}
	return Splits(job, inputs, format, target)
}

// Choose returns the files that a source reads, and notes them for the job's commit.
func Choose(job *task.Job, paths []string, target *Target) ([]File, error) {
	all, err := lister{job: job, mayBeEmpty: target.OnlyNew != nil}.list(paths)
	if err != nil {
		return nil, err
	}
	listed, err := target.Prune(all)
	if err != nil {
		return nil, err
	} else if target.Filter != nil {
		job.Note(fmt.Sprintf("pruned by folders: %d of %d files", len(all)-len(listed), len(all)))
	}
	inputs := listed
	if target.OnlyNew != nil {
		if inputs, err = target.OnlyNew.unread(job, paths, listed); err != nil {
			return nil, err
		}
	}
	reads := readsOf(job)
	*reads = append(*reads, read{paths, target, listed, inputs})
	watchForFlux(job, inputs, target.OnlyNew != nil)
	return inputs, nil
}

// A task for each small file would write as many small files. So past manyFiles they are bundled, though into several tasks.
const (
	manyFiles  = 16
	minBundles = 4
	maxBundle  = 500
)

// Splits cuts large files, and bundles small ones if they are many.
func Splits(job *task.Job, inputs []File, format Reader, target *Target) (splits []task.Split, _ error) {
	job.FitSplits(SizeOf(inputs))
	groups := groupFiles(inputs, job.SplitSize)
	note := job.Note
	if len(groups) > 1 { // A note would speak of only a few of the files.
		job.Note = func(string) {}
		defer func() { job.Note = note }()
	}
	for _, g := range groups {
		more, err := g.splits(job, format, target)
		if err != nil {
			return nil, err
		}
		splits = append(splits, more...)
	}
	return splits, nil
}

// group is neighbouring files that make one bundle, or that are cut together and so share a round of probes.
type group struct {
	files    []File
	isBundle bool
}

func groupFiles(files []File, splitSize int64) (groups []group) {
	most := 1
	if len(files) > manyFiles {
		most = min(maxBundle, (len(files)+minBundles-1)/minBundles)
	}
	for len(files) > 0 {
		n := bundleSize(files[:min(most, len(files))], splitSize)
		if last := len(groups) - 1; n == 1 && last >= 0 && !groups[last].isBundle {
			groups[last].files = groups[last].files[:len(groups[last].files)+1]
		} else {
			groups = append(groups, group{files[:n], n > 1})
		}
		files = files[n:]
	}
	return groups
}

// bundleSize returns how many of the first files are small, alike and together within a split. It takes at least one.
func bundleSize(files []File, splitSize int64) (n int) {
	var size int64
	for _, f := range files {
		size += f.Size
		if f.Size < 0 || f.IsAlone || size > splitSize/4 || codecOf(f) != codecOf(files[0]) {
			break
		}
		n++
	}
	return max(1, n)
}

func (g group) splits(job *task.Job, format Reader, target *Target) ([]task.Split, error) {
	if !g.isBundle {
		splits, err := format.Splits(job, g.files, target)
		return lo.Map(splits, func(split task.Split, _ int) task.Split { return target.filtered(split) }), err
	}
	// The largest stands for all. It is not filtered, since it might then need nothing.
	largest, whole := slices.MaxFunc(g.files, func(a, b File) int { return cmp.Compare(a.Size, b.Size) }), *target
	whole.Filter = nil
	splits, err := format.Splits(job, []File{largest}, &whole)
	size := SizeOf(g.files)
	b := bundle{Bundled: g.files, Size: size, Need: pool.Need{Buffers: 1, Files: 1}}
	for _, split := range splits {
		b.Need, b.Size = b.Need.Max(split.Need), max(b.Size, int64(float64(size)*float64(split.Size)/float64(max(1, largest.Size))))
	}
	return []task.Split{b.split(format, target)}, err
}

// codecOf returns what of a name may say how the file is compressed.
func codecOf(f File) string { return strings.TrimRight(filepath.Ext(f.Path), "0123456789") }

// bundle describes a split of whole files. Each still has mappers of its own.
type bundle struct {
	Bundled []File
	Size    int64
	Need    pool.Need
}

func (b bundle) split(format Reader, target *Target) task.Split {
	return task.Split{
		Size:       b.Size,
		Need:       b.Need,
		Input:      b.Bundled[0].Input,
		MoreInputs: len(b.Bundled) - 1,
		Descriptor: b,
		Read: func(step *task.Step) (err error) {
			for i := 0; i < len(b.Bundled) && err == nil; i++ {
				if next := step.Task.NextInput; i > 0 && next != nil {
					err = next(b.Bundled[i].Input)
				}
				if err == nil {
					err = ReadWhole(step, b.Bundled[i:i+1], format, target)
				}
			}
			return err
		},
	}
}

// ReadWhole prepares and reads a file within one task.
func ReadWhole(step *task.Step, file []File, format Reader, target *Target) error {
	t := step.Task
	within := func(work func() error) error {
		defer t.Mark()()
		return work()
	}
	job := &task.Job{Env: t.Env, Context: t.Context, SplitSize: math.MaxInt64 / 2, Note: func(string) {}}
	job.Parallel = func(_ int, _ pool.Need, work func(*task.Task, int) error) error {
		return within(func() error { return work(t, 0) })
	}
	splits, err := format.Splits(job, file, target)
	for i := 0; i < len(splits) && err == nil; i++ {
		err = within(func() error { return target.filtered(splits[i]).Read(step) })
	}
	return err
}

// Restorer returns the task.Source.Restore of a reader.
func Restorer(format Reader, target *Target) func(*task.Job, func(any) error) (task.Split, error) {
	return func(_ *task.Job, decode func(any) error) (task.Split, error) {
		if b := new(bundle); decode(b) == nil && b.Bundled != nil { // No format's descriptor has that field.
			return b.split(format, target), nil
		}
		split, err := format.Restore(decode, target)
		return target.filtered(split), err
	}
}
