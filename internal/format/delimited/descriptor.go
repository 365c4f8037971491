package delimited

import (
	"fmt"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
)

// descriptor is a split, with all that was learned of its file.
type descriptor struct {
	File              *dataset.File
	Index             int
	Window, SplitSize int64
	// The rest is set if the file has several splits.
	Newline      []byte
	Names        []string
	DataStart    int64
	First        []byte
	Separator    string
	StartsQuoted bool
}

func (f *file) descriptor(i int) descriptor {
	p := descriptor{File: f.File, Index: i, Window: f.window, SplitSize: f.splitSize, StartsQuoted: f.startsQuoted != nil &&
		f.startsQuoted[i]}
	if f.head != nil {
		p.Newline, p.Names, p.DataStart, p.Separator = f.head.newline, f.head.names, f.head.dataStart, f.Separator
		p.First = f.head.first
	}
	return p
}

// Restore implements dataset.Reader.
func (d *Dialect) Restore(decode func(any) error, target *dataset.Target) (task.Split, error) {
	var p descriptor
	if err := decode(&p); err != nil {
		return task.Split{}, err
	} else if p.File.Size < 0 {
		return task.Split{}, fmt.Errorf("%s is a pipe, which a cluster cannot read", p.File.Path)
	}
	return p.file(d, target).split(p.Index), nil
}

func (p descriptor) file(d *Dialect, target *dataset.Target) *file {
	f := &file{
		File:         p.File,
		Dialect:      new(*d),
		target:       target,
		window:       p.Window,
		splitSize:    p.SplitSize,
		startsQuoted: make([]bool, p.Index+1),
	}
	f.startsQuoted[p.Index] = p.StartsQuoted
	if p.Newline != nil {
		f.head, f.Separator = &head{newline: p.Newline, names: p.Names, dataStart: p.DataStart, first: p.First}, p.Separator
	}
	return f
}
