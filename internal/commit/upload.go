package commit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// In a store, a staged file is an open upload to its final key. A note in the job's folder lets any process
// complete or abort it.
const (
	uploadsName = "uploads"
	// contendedName is there if the job found another at work in the output.
	contendedName = "contended"
	// jobSeparator parts a file's number from its job's name, in the files that a contended job appends.
	jobSeparator = "_"
)

type uploadNote struct {
	Version int    `json:"version"`
	Name    []byte `json:"name"` // relative to the output
	storage.Upload
}

func (o *Output) noteOf(attempt, name string) string {
	return filepath.Join(o.jobFolder(), uploadsName, fmt.Sprintf("%.16x", sha256.Sum256([]byte(attempt+"/"+name))))
}

func (o *Output) appends() bool {
	policy, ok := o.policy.(interface{ appends() bool })
	return ok && policy.appends()
}

func (u uploader) open(o *Output) error {
	if !o.appends() {
		return nil
	}
	jobs, err := jobsIn(u.store, o.Dir)
	for _, other := range lo.Without(jobs, o.work) {
		if lives, err := storage.Exists(u.store, filepath.Join(other, storage.LockName)); err != nil {
			return err
		} else if lives {
			return u.put(filepath.Join(o.work, contendedName), nil)
		}
	}
	return err
}

// finalName numbers an appended file now, since an upload cannot be renamed. Of the jobs that
// run at once only the first does so, and the others add their own names.
func (u uploader) finalName(o *Output, name string) (string, error) {
	if !o.appends() {
		return name, nil
	}
	const contended = -1
	o.naming.Lock()
	defer o.naming.Unlock()
	dir, base := filepath.Split(name)
	if _, known := o.firstFree[dir]; !known {
		isContended, err := storage.Exists(u.store, filepath.Join(o.jobFolder(), contendedName))
		present, listErr := contents(u.store, filepath.Join(o.Dir, dir))
		if err := errors.Join(err, listErr); err != nil {
			return "", err
		}
		o.firstFree[dir] = lo.Ternary(isContended, contended, firstFree(present))
	}
	if o.firstFree[dir] != contended {
		return dir + renumber(base, o.firstFree[dir]), nil
	}
	before, number, after := splitNumber(base)
	return dir + before + number + jobSeparator + strings.ReplaceAll(o.staging.id, "-", "") + after, nil
}

func (u uploader) create(o *Output, name string) (storage.Writer, error) {
	final, err := u.finalName(o, name)
	if err != nil {
		return nil, err
	}
	file, err := u.store.Begin(filepath.Join(o.Dir, final))
	if err != nil {
		return nil, err
	}
	w := &uploadWriter{file, u, o, name, final}
	if err := w.note(); err != nil {
		return nil, errors.Join(err, u.store.Abort(filepath.Join(o.Dir, final), file.Upload()), file.Close())
	}
	return w, nil
}

type uploadWriter struct {
	storage.UploadWriter
	uploader
	output      *Output
	name, final string
}

func (w *uploadWriter) note() error {
	return w.put(w.output.noteOf(w.output.Attempt, w.name), encode(uploadNote{formatVersion, []byte(w.final), w.Upload()}))
}

func (w *uploadWriter) Sync() error {
	if err := w.UploadWriter.Sync(); err != nil {
		return err
	}
	if err := w.note(); err != nil || w.output.Attempt != "" {
		return err
	}
	w.output.listUpload("", w.name, w.final)
	return nil
}

// listUpload makes the commit complete an upload.
func (o *Output) listUpload(attempt, name, final string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.uploads[name] = Move{From: o.relative(o.noteOf(attempt, name)), To: final, Upload: true}
}

func (u uploader) adopt(o *Output, attempt, name string) error {
	note, err := readJournal[uploadNote](u.store, o.noteOf(attempt, name))
	if err != nil {
		return err
	} else if note == nil || len(note.Parts) == 0 {
		return fmt.Errorf("the upload of %s: %w", storage.DisplayPath(filepath.Join(o.Dir, name)), fs.ErrNotExist)
	}
	o.listUpload(attempt, name, string(note.Name))
	return nil
}

// conclude completes or aborts an upload, and then removes its note. Without a note that has been done.
func (u uploader) conclude(dir, noteName string, end func(string, storage.Upload) error) error {
	note, err := readJournal[uploadNote](u.store, noteName)
	if note == nil {
		return err
	} else if !filepath.IsLocal(string(note.Name)) {
		return fmt.Errorf("%s: %w: its upload lies outside the output", storage.DisplayPath(noteName), storage.ErrCorrupt)
	}
	if err := end(filepath.Join(dir, string(note.Name)), note.Upload); err != nil {
		return err
	}
	if err := u.store.Remove(noteName); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (u uploader) unstage(o *Output, name string) error {
	return u.conclude(o.Dir, o.noteOf(o.Attempt, name), u.store.Abort)
}

func (u uploader) discard(dir, work string) error {
	notes, err := u.store.ReadDir(filepath.Join(work, uploadsName))
	if err == nil {
		err = inParallel(notes, func(note fs.DirEntry) error {
			return u.conclude(dir, filepath.Join(work, uploadsName, note.Name()), u.store.Abort)
		})
	}
	if err == nil { // Some stores keep an emptied folder, which no listing of objects shows.
		err = u.store.RemoveAll(filepath.Join(work, uploadsName))
	}
	if err != nil {
		return err
	}
	return u.store.RemoveAll(work)
}
