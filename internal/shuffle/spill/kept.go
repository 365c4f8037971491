package spill

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// OpenKept returns a Disk whose files outlast it, and which adds to those that an earlier one left in dir.
// Nothing is synced: a page that a power cut lost fails its checksum, even if a later run has written in its place.
func OpenKept(host storage.Host, dir string, files int) (*Disk, error) {
	d, salt := &Disk{dir: dir, role: "checkpoint", limit: files}, rand.Uint64()|1
	for number := range files {
		opened, size, err := host.OpenScratch(filepath.Join(dir, fmt.Sprint("blocks-", number)))
		if err != nil {
			d.Close()
			return nil, err
		}
		d.files = append(d.files, &scratchFile{Scratch: opened, salt: salt, number: number})
		d.files[number].end.Store((size + pageSize - 1) / pageSize * pageSize)
	}
	return d, nil
}

// Extent says where a piece of a blob lies in a kept Disk.
type Extent struct {
	File         int
	Salt         uint64
	Offset, Size int64
}

// Extents locates a blob that is all in a kept Disk.
func (b *Blob) Extents() []Extent {
	return lo.Map(b.extents, func(e extent, _ int) Extent { return Extent{e.file.number, e.file.salt, e.offset, e.size} })
}

// Reopen returns a blob that an earlier run kept, once all of it has passed its checksums. buffer and pages are scratch space.
func (s *Store) Reopen(extents []Extent, buffer, pages []byte, poll func() error) (*Blob, error) {
	s.disk.mu.Lock()
	files := s.disk.files
	s.disk.mu.Unlock()
	b := &Blob{store: s}
	for _, e := range extents {
		if e.File >= len(files) {
			return nil, fmt.Errorf("the job may open only %d of its files", len(files))
		}
		b.extents = append(b.extents, extent{
			start:  b.size,
			size:   e.Size,
			offset: e.Offset,
			file:   &scratchFile{Scratch: files[e.File].Scratch, salt: e.Salt},
		})
		b.size += e.Size
	}
	for at := int64(0); at < b.size; at += int64(len(buffer)) {
		if err := cmp.Or(b.ReadAt(buffer[:min(int64(len(buffer)), b.size-at)], at, pages), poll()); err != nil {
			return nil, err
		}
	}
	return b, nil
}
