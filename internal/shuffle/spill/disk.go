// Package spill keeps byte sequences that outlive a task: in memory while the
// budget allows, and in a few nameless scratch files when it does not.
//
// On disk, data is cut into pages that each end in a checksum, so any range can
// be read and verified without knowing what it holds. Pages are not compressed:
// the key and value formats are compact already, and even a light compressor
// costs more than the page cache does.
package spill

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/storage"
)

const (
	pageSize    = 4096
	pagePayload = pageSize - 8
)

// Disk is one job's scratch files. They are created when first needed.
type Disk struct {
	fs         storage.FS
	dir, role  string
	onFirstUse func()

	mu     sync.Mutex
	files  []*scratchFile
	limit  int
	closed bool
}

type scratchFile struct {
	storage.Scratch
	end     atomic.Int64
	writers int // guarded by Disk.mu
	// salt, if set, marks a kept file's pages as those of one run, and number is its place in its Disk.
	salt   uint64
	number int
}

// NewDisk returns a Disk of at most limit files in dir, which calls onFirstUse when it has made the first.
func NewDisk(fs storage.FS, dir string, limit int, onFirstUse func()) *Disk {
	return &Disk{fs: fs, dir: dir, role: "scratch", limit: limit, onFirstUse: onFirstUse}
}

// join picks a file to write. File systems serialize the writers of one file,
// so each gets its own as far as the limit allows.
func (d *Disk) join() (*scratchFile, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, errors.New("the job has ended")
	}
	var best *scratchFile
	for _, file := range d.files {
		if best == nil || file.writers < best.writers {
			best = file
		}
	}
	if best == nil || best.writers > 0 && len(d.files) < d.limit {
		created, err := d.fs.CreateScratch(d.dir)
		if err != nil {
			return nil, d.writeError(err)
		}
		best = &scratchFile{Scratch: created}
		if d.files = append(d.files, best); len(d.files) == 1 {
			d.onFirstUse()
		}
	}
	best.writers++
	return best, nil
}

func (d *Disk) leave(file *scratchFile) {
	d.mu.Lock()
	defer d.mu.Unlock()
	file.writers--
}

func (d *Disk) isOpen() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.closed
}

// discard gives back the space of extents, unless they are kept. Each call may wait for the device, so neighbours go in one,
// and the files beside each other.
func (d *Disk) discard(extents []extent) {
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.offset, b.offset) })
	var files sync.WaitGroup
	for file, extents := range lo.GroupBy(extents, func(e extent) *scratchFile { return e.file }) {
		if file.salt == 0 && d.isOpen() {
			files.Go(func() { file.discard(extents) })
		}
	}
	files.Wait()
}

// discard takes extents in their order.
func (f *scratchFile) discard(extents []extent) {
	start := extents[0].offset
	for i, e := range extents {
		if i == len(extents)-1 || extents[i+1].offset != e.endOnDisk() {
			f.Discard(start, e.endOnDisk()-start)
			start = lo.NthOrEmpty(extents, i+1).offset
		}
	}
}

func (d *Disk) writeError(err error) error {
	return fmt.Errorf("spilling to the %s folder %s: %w", d.role, d.dir, err)
}

// Close deletes the files, unless they are kept.
func (d *Disk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, file := range d.files {
		_ = file.Close() // Whoever needs it again verifies it.
	}
	d.files, d.closed = nil, true
}

func pagesFor(size int64) int64 { return (size + pagePayload - 1) / pagePayload }

// checksum covers the page's place too, which catches a misdirected write.
func (f *scratchFile) checksum(page []byte, offset int64) uint64 {
	return xxh3.Hash(page[:pagePayload]) ^ uint64(offset) ^ f.salt
}

// write appends data by way of pages, and returns its offset.
func (f *scratchFile) write(data, pages []byte) (start int64, err error) {
	size := pagesFor(int64(len(data))) * pageSize
	start = f.end.Add(size) - size
	for offset := start; len(data) > 0 && err == nil; offset += int64(len(pages)) {
		pages = pages[:min(pagesFor(int64(len(data))), int64(len(pages)/pageSize))*pageSize]
		for at := 0; at < len(pages); at += pageSize {
			page := pages[at : at+pageSize]
			n := copy(page[:pagePayload], data)
			clear(page[n:pagePayload])
			data = data[n:]
			binary.LittleEndian.PutUint64(page[pagePayload:], f.checksum(page, offset+int64(at)))
		}
		_, err = f.WriteAt(pages, offset)
	}
	return start, err
}

// read fills dst from skip bytes into the data that starts at offset.
func (f *scratchFile) read(dst []byte, offset, skip int64, pages []byte) error {
	offset, skip = offset+skip/pagePayload*pageSize, skip%pagePayload
	for len(dst) > 0 {
		batch := pages[:min(pagesFor(skip+int64(len(dst))), int64(len(pages)/pageSize))*pageSize]
		if _, err := f.ReadAt(batch, offset); err != nil {
			return fmt.Errorf("reading the spill file %s: %w", f.Name(), err)
		}
		for ; len(batch) > 0; batch, offset, skip = batch[pageSize:], offset+pageSize, 0 {
			if binary.LittleEndian.Uint64(batch[pagePayload:]) != f.checksum(batch, offset) {
				return fmt.Errorf("spill file %s: %w: wrong checksum at offset %d", f.Name(), storage.ErrCorrupt, offset)
			}
			dst = dst[copy(dst, batch[skip:pagePayload]):]
		}
	}
	return nil
}
