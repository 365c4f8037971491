// Package xlsx reads a sheet of Excel's workbooks, as a stream.
//
// It reads the XML itself. The streaming rows of excelize tell neither a cell's type nor its format, so an error
// looks like text and a date like a number, and they end in silence where a sheet is cut off.
package xlsx

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// Reader implements dataset.Reader. One task reads each workbook.
type Reader struct {
	// Sheet is empty for a workbook's only visible one.
	Sheet string
	// Dialect says where the rows are, and what stands for NULL.
	Dialect delimited.Dialect
}

type descriptor struct {
	Workbook *dataset.File
	Strings  int64
}

// baseHeap is for the decompressor, the styles and a row.
const baseHeap = 1 << 20

// Splits implements dataset.Reader. It refuses a workbook that would not fit before any is read.
func (x Reader) Splits(job *task.Job, inputs []dataset.File, target *dataset.Target) (splits []task.Split, _ error) {
	for i := range inputs {
		d, err := measure(job, &inputs[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", inputs[i].Path, err)
		}
		splits = append(splits, x.split(d, target))
	}
	return splits, nil
}

func measure(job *task.Job, file *dataset.File) (descriptor, error) {
	d := descriptor{Workbook: file}
	err := withArchive(job.FS, file, func(archive *zip.Reader) error {
		d.Strings = stringsSize(archive)
		return checkStrings(job.Pool, d.Strings)
	})
	return d, cmp.Or(err, job.Context.Err())
}

func withArchive(files storage.FS, file *dataset.File, work func(*zip.Reader) error) error {
	opened, err := file.Open(files)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	archive, err := openArchive(opened, file.Size)
	if err != nil {
		return err
	}
	return work(archive)
}

// Restore implements dataset.Reader.
func (x Reader) Restore(decode func(any) error, target *dataset.Target) (task.Split, error) {
	var d descriptor
	if err := decode(&d); err != nil {
		return task.Split{}, err
	}
	return x.split(d, target), nil
}

func (d descriptor) need() pool.Need { return pool.Need{Files: 1, Heap: baseHeap + d.Strings} }

func (x Reader) split(d descriptor, target *dataset.Target) task.Split {
	split := task.Split{Size: d.Workbook.Size, Input: d.Workbook.Input, Need: d.need(), Descriptor: d}
	split.Read = func(step *task.Step) error {
		r := &reader{Dialect: &x.Dialect, path: d.Workbook.Path, target: target, step: step}
		err := x.withWorkbook(step.Task, d.Workbook, func(w *workbook) error { return r.read(w, d.Workbook) })
		step.BytesIn += d.Workbook.Size
		return step.Fail(err)
	}
	return split
}

func (x Reader) withWorkbook(t *task.Task, file *dataset.File, work func(*workbook) error) error {
	t.Locate = func() string { return file.Path }
	return withArchive(t.Env.FS, file, func(archive *zip.Reader) error {
		w := &workbook{task: t, archive: archive}
		if err := w.load(x.Sheet); err != nil {
			return err
		}
		return work(w)
	})
}

var errFound = errors.New("the header was found")

// HeaderOf returns the names in the first row below those to skip. It refuses a title, which would hide the other columns.
func (x Reader) HeaderOf(job *task.Job, file *dataset.File) (names []string, _ error) {
	splits, err := x.Splits(job, []dataset.File{*file}, nil)
	if len(splits) == 0 {
		return nil, err
	}
	err = job.Parallel(1, splits[0].Need, func(t *task.Task, _ int) error {
		var r row
		var first int64
		err := x.withWorkbook(t, file, func(w *workbook) error {
			return w.eachRow(&r, func() error {
				if r.number <= int64(x.Dialect.SkipLines) {
					return nil
				}
				if names == nil {
					names, first = delimited.Distinct(w.texts(&r)), r.number
				} else if len(strings.TrimSpace(strings.Join(lo.Drop(w.texts(&r), len(names)), ""))) > 0 {
					return fmt.Errorf("row %d is wider than row %d: if a title stands above the header, give --skip-lines", r.number, first)
				} else if r.number > first+rowsSearched {
					return errFound
				}
				return nil
			})
		})
		if errors.Is(err, errFound) {
			return nil
		}
		return err
	})
	return names, err
}
