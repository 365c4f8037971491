package delimited

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
)

// assumedRatio turns the size of a compressed file into that of its rows.
const assumedRatio = 4

// file is one input file during a job. A split owns the records that start in it.
type file struct {
	*dataset.File
	// Dialect is the source's, unless the file has a head.
	*Dialect
	target *dataset.Target
	window int64
	// onlyHead, if set, is given the head in place of the rows.
	onlyHead func(*head)
	consumed atomic.Bool // of a pipe

	// head is nil if one task reads all of the file, and the head with it.
	head      *head
	splitSize int64
	// startsQuoted says, for each split of CSV, whether its first line is inside a quoted field.
	startsQuoted []bool

	mu          sync.Mutex
	linesBefore []int64 // each split, counted only when a message needs it
}

func readNeed() pool.Need { return pool.Need{Buffers: 1, Files: 1} }

// Splits implements dataset.Reader. Only plain, uncompressed text can be cut.
func (d *Dialect) Splits(job *task.Job, inputs []dataset.File, target *dataset.Target) (splits []task.Split, err error) {
	files := make([]*file, len(inputs))
	for i := range inputs {
		files[i] = &file{File: &inputs[i], Dialect: d, target: target, splitSize: task.EvenSplitSize(inputs[i].Size, job.SplitSize)}
		if err := files[i].inspect(job); err != nil {
			return nil, err
		}
	}
	if d.Syntax == CSV {
		if err := findQuotes(job, files); err != nil {
			return nil, err
		}
	}
	splits = make([]task.Split, 0, len(inputs))
	for _, f := range files {
		for i := range f.splitCount() {
			splits = append(splits, f.split(i))
		}
	}
	return splits, nil
}

func (f *file) split(i int) task.Split {
	split := task.Split{
		Size:    f.Size,
		Input:   f.Input,
		OneShot: f.Size < 0,
		Need:    readNeed().Plus(pool.Need{Heap: f.compression().readHeap + f.window}),
	}
	split.Read, split.Descriptor = func(step *task.Step) error { return f.read(step, i) }, f.descriptor(i)
	switch {
	case f.head != nil:
		start, end := f.bounds(i)
		split.Size = end - start
	case f.Size < 0:
		split.Size = task.BytesPerReducer
	case f.compression().Extension != "":
		split.Size *= assumedRatio
	}
	return split
}

func (f *file) splitCount() int {
	if f.head == nil {
		return 1
	}
	return int((f.Size + f.splitSize - 1) / f.splitSize)
}

// using runs work on the open file, with a scanner that has no source yet.
func (f *file) using(t *task.Task, work func(opened io.ReaderAt, s *scanner) error) error {
	opened, err := f.Open(t.Env.FS)
	if err != nil {
		return err
	}
	return errors.Join(work(opened, &scanner{Dialect: new(*f.Dialect), task: t, buffer: t.Buffer()}), opened.Close())
}

func (f *file) inspect(job *task.Job) error {
	if c := f.compression(); c.window != nil {
		f.window = job.Pool.Workspace() / 2
		if f.Size <= 0 {
			return nil
		}
		opened, err := f.Open(job.FS)
		if err != nil {
			return err
		}
		start := make([]byte, magicSize)
		n, _ := opened.ReadAt(start, 0) // The task that reads the file reports what is wrong with it.
		// Later frames may want more than the first, so allow what is usual where it fits.
		f.window = max(c.window(start[:n]), min(8<<20, f.window))
		return opened.Close()
	}
	if f.Parse != nil || f.Footer != nil {
		return nil
	}
	if f.Size <= f.splitSize || f.compression().Extension != "" || f.Charset != nil || len(f.Terminator) > 1 ||
		tarName.MatchString(f.Path) {
		return nil
	}
	return job.Parallel(1, readNeed(), func(t *task.Task, _ int) error {
		return f.using(t, func(opened io.ReaderAt, s *scanner) error {
			filler, err := f.target.NewFiller(f.File, t.Current)
			if err != nil {
				return err
			}
			h, err := s.readHead(io.NewSectionReader(opened, 0, f.Size), wantedOf(f.target.Shape, filler))
			if err != nil {
				return fmt.Errorf("%s, line %d: %w", f.Path, max(1, s.lines), err)
			}
			if !h.decoded && h.newline != nil && !h.freeform {
				f.head, f.Dialect = &h, s.Dialect
			}
			return nil
		})
	})
}

// bounds returns the offsets of split i.
func (f *file) bounds(i int) (start, end int64) {
	start = int64(i) * f.splitSize
	return start, min(f.Size, start+f.splitSize)
}

// seek starts the scanner at the first line that begins from start on, or past end.
func (f *file) seek(s *scanner, opened io.ReaderAt, start, end int64) error {
	s.newline, s.offset, s.unread, s.eof = f.head.newline, max(start-1, f.head.dataStart), nil, false
	s.source = io.NewSectionReader(opened, s.offset, f.Size-s.offset)
	if start > f.head.dataStart {
		return s.skipLine(end)
	}
	return nil
}

// lineAt returns the number of the line at offset, or 0 if the file cannot be read.
func (f *file) lineAt(opened io.ReaderAt, offset int64, buffer []byte) int64 {
	var failure error
	count := func(start, end int64) (lines int64) {
		for ; start < end && failure == nil; start += int64(len(buffer)) {
			chunk := buffer[:min(int64(len(buffer)), end-start)]
			_, err := opened.ReadAt(chunk, start)
			lines, failure = lines+int64(bytes.Count(chunk, f.head.newline)), cmp.Or(failure, err)
		}
		return lines
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.linesBefore == nil {
		f.linesBefore = []int64{0}
	}
	split := offset / f.splitSize
	for known := int64(len(f.linesBefore)) - 1; known < split; known++ {
		lines := f.linesBefore[known] + count(known*f.splitSize, (known+1)*f.splitSize)
		if failure != nil {
			return 0
		}
		f.linesBefore = append(f.linesBefore, lines)
	}
	return 1 + f.linesBefore[split] + count(split*f.splitSize, offset)
}

func (f *file) compression() Compression {
	c, _ := CompressionOf(f.Path)
	if f.Decompress != "" {
		c, _ = CompressionNamed(f.Decompress) // The plan has checked it.
	}
	return c
}
