package spill

import "sort"

// extent is a piece of a blob, in memory or on disk.
type extent struct {
	start, size int64 // within the blob
	slab        *slab
	file        *scratchFile
	offset      int64 // within either
}

func (e extent) endOnDisk() int64 { return e.offset + pagesFor(e.size)*pageSize }

// Blob is an immutable byte sequence. Tasks may read it at once.
type Blob struct {
	store   *Store
	extents []extent
	size    int64
	spilled int64
}

// Size returns the blob's length.
func (b *Blob) Size() int64 { return b.size }

// Spilled returns how many of its bytes are on disk.
func (b *Blob) Spilled() int64 { return b.spilled }

// ReadAt fills dst from offset. pages is scratch space of at least 4 KiB.
func (b *Blob) ReadAt(dst []byte, offset int64, pages []byte) error {
	i := sort.Search(len(b.extents), func(i int) bool { return b.extents[i].start+b.extents[i].size > offset })
	for ; len(dst) > 0; i++ {
		e := &b.extents[i]
		skip := offset - e.start
		n := min(int64(len(dst)), e.size-skip)
		var err error
		if e.file == nil {
			err = b.store.read(dst[:n], e.slab, e.offset+skip, pages)
		} else {
			err = e.file.read(dst[:n], e.offset, skip, pages)
		}
		if err != nil {
			return err
		}
		dst, offset = dst[n:], offset+n
	}
	return nil
}

// Writer builds one Blob.
type Writer struct {
	store  *Store
	blob   *Blob
	staged []byte
	pages  []byte
	file   *scratchFile
}

// NewWriter returns a writer that gathers small writes in buffer. pages is
// scratch space, used only during a call, of at least 4 KiB like buffer.
func (s *Store) NewWriter(buffer, pages []byte) *Writer {
	// Whole pages at a time leave no gaps on disk, so extents can join.
	capacity := min(len(buffer), len(pages)) / pageSize * pagePayload
	return &Writer{store: s, blob: &Blob{store: s}, staged: buffer[:0:capacity], pages: pages}
}

// Size returns the number of bytes written.
func (w *Writer) Size() int64 { return w.blob.size + int64(len(w.staged)) }

// Write appends p.
func (w *Writer) Write(p []byte) error {
	if len(p) < cap(w.staged)-len(w.staged) {
		w.staged = append(w.staged, p...)
		return nil
	}
	return w.writeThrough(p)
}

func (w *Writer) writeThrough(p []byte) error {
	step := cap(w.staged)
	if len(w.staged) > 0 {
		n := step - len(w.staged)
		if err := w.put(append(w.staged, p[:n]...)); err != nil {
			return err
		}
		p = p[n:]
	}
	for ; len(p) >= step; p = p[step:] {
		if err := w.put(p[:step]); err != nil {
			return err
		}
	}
	w.staged = append(w.staged[:0], p...)
	return nil
}

func (w *Writer) put(p []byte) error {
	// A blob that has begun to spill goes on spilling, in one sequential piece.
	for w.file == nil && len(p) > 0 {
		kept, err := w.store.keep(p)
		if err != nil {
			return err
		}
		if kept.size == 0 {
			if w.file, err = w.store.disk.join(); err != nil {
				return err
			}
			break
		}
		p = p[kept.size:]
		w.extend(kept)
	}
	if len(p) == 0 {
		return nil
	}
	offset, err := w.file.write(p, w.pages)
	if err != nil {
		return w.store.disk.writeError(err)
	}
	w.blob.spilled += int64(len(p))
	w.extend(extent{size: int64(len(p)), file: w.file, offset: offset})
	return nil
}

func (w *Writer) extend(e extent) {
	b := w.blob
	e.start = b.size
	b.size += e.size
	if len(b.extents) > 0 {
		last := &b.extents[len(b.extents)-1]
		if e.file != nil && e.file == last.file && last.size%pagePayload == 0 && e.offset == last.endOnDisk() {
			last.size += e.size
			return
		}
	}
	b.extents = append(b.extents, e)
}

// Close returns the blob.
func (w *Writer) Close() (*Blob, error) {
	err := w.put(w.staged)
	w.staged = nil
	if w.file != nil {
		w.store.disk.leave(w.file)
		w.store.recordOnDisk(w.blob.extents)
	}
	return w.blob, err
}

// Free returns room at the end of the blob. The caller may fill all but one byte of it.
func (w *Writer) Free() []byte { return w.staged[len(w.staged):cap(w.staged)] }

// Filled appends the first n bytes of Free.
func (w *Writer) Filled(n int) { w.staged = w.staged[:len(w.staged)+n] }
