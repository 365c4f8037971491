package dataset

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// File is one input file, as it was when the job began. Another process can open a copy of it.
type File struct {
	Path string
	// Size is -1 for a pipe or a device.
	Size  int64
	Input task.Input
	// Modified is zero for a file that never changes.
	Modified time.Time
	// Touched is when the system last saw it change, which no program can set back. It is zero where that is not known.
	Touched int64
	// Version is set for an object.
	Version string
	// RetiredPath, if set, is where the file goes when a commit replaces it.
	RetiredPath string
	// Checksum, if set, is the XXH3 of the whole file.
	Checksum *uint64
	// Implied stand in for columns of its table, should the file lack them.
	Implied []ColumnValue
	// IsAlone keeps it out of a split of several files, in which a row's position would not tell its file.
	IsAlone bool

	// identity is zero where the system has none to give.
	identity identity
}

// Open opens the file, unless it has become another.
func (f *File) Open(files storage.FS) (storage.Reader, error) {
	opened, err := f.open(files)
	if err == nil && f.RetiredPath != "" && storage.IsObject(f.Path) {
		return &following{Reader: opened, reopen: func() (storage.Reader, error) { return f.open(files) }}, nil
	}
	return opened, err
}

// following reads an object that may move aside, which unlike a file does not stay open.
type following struct {
	storage.Reader
	reopen func() (storage.Reader, error)
	offset int64
}

func (f *following) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.Reader.ReadAt(p, offset)
	if !errors.Is(err, fs.ErrNotExist) {
		return n, err
	}
	moved, err := f.reopen()
	if err != nil {
		return 0, err
	}
	_, f.Reader = f.Close(), moved // It was only read.
	return moved.ReadAt(p, offset)
}

func (f *following) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *File) open(files storage.FS) (storage.Reader, error) {
	opened, err := files.Open(f.Path)
	for _, path := range []string{f.RetiredPath, f.Path} { // A commit that fails moves it back.
		if f.RetiredPath != "" && errors.Is(err, fs.ErrNotExist) {
			opened, err = files.Open(path)
		}
	}
	if err != nil || f.Size < 0 || f.Modified.IsZero() {
		return opened, err
	}
	now, err := opened.Stat()
	if err == nil && f.isReplacedBy(now) {
		err = fmt.Errorf("%s was replaced while the job was running", f.Path)
	}
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return opened, nil
}

// isReplacedBy lets a log grow. Anything else would mix two versions of the input.
func (f *File) isReplacedBy(now fs.FileInfo) bool {
	if f.Version != "" {
		return f.Version != storage.VersionOf(now)
	}
	changed := !now.ModTime().Equal(f.Modified)
	if f.identity == (identity{}) { // Nothing tells growing from being replaced.
		return changed || now.Size() != f.Size
	}
	return !f.identity.is(now) || now.Size() < f.Size || now.Size() == f.Size && changed
}

// Scan passes the file to visit in pieces, and then compares it with its Checksum.
func (f *File) Scan(t *task.Task, opened io.Reader, visit func([]byte) error) error {
	hash := xxh3.New()
	buffer := make([]byte, min(f.Size+1, int64(len(t.Pages))))
	for {
		n, err := opened.Read(buffer)
		_, _ = hash.Write(buffer[:n]) // A hash cannot fail.
		if err := cmp.Or(visit(buffer[:n]), t.Poll()); err != nil {
			return err
		}
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
	}
	if hash.Sum64() != *f.Checksum {
		return fmt.Errorf("%w: the checksum of %s is not the catalog's", storage.ErrCorrupt, filepath.Base(f.Path))
	}
	return nil
}

// SizeOf returns the bytes of files together.
func SizeOf(files []File) int64 { return lo.SumBy(files, func(f File) int64 { return max(0, f.Size) }) }

// VerifyAll compares each file that has a Checksum with it.
func VerifyAll(job *task.Job, files []File) error {
	_, err := job.Probe(lo.FilterMap(files, func(f File, _ int) (task.Probe, bool) { return verification{f}, f.Checksum != nil }))
	return err
}

type verification struct{ File File }

func init() { gob.Register(verification{}) }

func (v verification) Run(t *task.Task) ([]byte, error) {
	t.Locate = func() string { return v.File.Path }
	opened, err := v.File.Open(t.Env.FS)
	if err != nil {
		return nil, err
	}
	return nil, errors.Join(v.File.Scan(t, opened, func([]byte) error { return nil }), opened.Close())
}
