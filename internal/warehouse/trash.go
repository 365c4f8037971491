package warehouse

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/storage"
)

const (
	trashFolder   = commit.ControlName + "/trash"
	readersFolder = commit.ControlName + "/readers"
	leaseFile     = "files"
	// sweepPatience bounds the wait of someone who only wants to tidy up.
	sweepPatience = 10 * time.Second
)

func trashName(file string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(file))) }

// lease keeps the files of the entries read so far until it is closed or the
// process ends. The warehouse is locked.
func (c *Catalog) lease(ctx context.Context, id string) (io.Closer, error) {
	files := c.project.files()
	for _, t := range c.tables {
		files = append(files, t.files()...)
	}
	if len(files) == 0 {
		return nil, nil
	}
	dir := filepath.Join(c.Dir, readersFolder, id)
	if _, err := storage.MkdirAll(c.FS, dir); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return nil, nil // A reader that may not write gets an error if a file goes.
	} else if err != nil {
		return nil, err
	}
	list, err := c.FS.Create(filepath.Join(dir, leaseFile))
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(list, strings.Join(lo.Map(files, func(file string, _ int) string { return trashName(file) }), "\n"))
	if err = errors.Join(err, list.Sync(), list.Close()); err != nil {
		return nil, err
	}
	return c.FS.Lock(ctx, dir)
}

// leased returns the files that live readers other than one job list, and removes the leases of dead ones.
func (w Warehouse) leased(but string) (files []string, _ error) {
	readers, err := w.list(readersFolder)
	if err != nil {
		return nil, err
	}
	for _, id := range lo.Without(readers, but) {
		dir := filepath.Join(w.Dir, readersFolder, id)
		var list []byte
		ended, err := w.FS.TryLock(dir)
		if ended != nil {
			err = errors.Join(ended.Close(), w.FS.RemoveAll(dir))
		} else if err == nil {
			list, err = storage.ReadFile(w.FS, filepath.Join(dir, leaseFile))
		}
		if err != nil {
			return nil, err
		}
		files = append(files, strings.Fields(string(list))...)
	}
	return files, nil
}

// sweep deletes replaced files that nobody reads, and those of the folders that are empty.
func (w Warehouse) sweep(folders []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), sweepPatience)
	defer cancel()
	w.FS, w.Storage = storage.Lasting(w.FS), nil
	return w.locked(ctx, func(*Catalog) error {
		leased, err := w.leased("")
		if err != nil {
			return err
		}
		trash, err := w.list(trashFolder)
		unread, _ := lo.Difference(trash, leased)
		for _, name := range unread {
			err = errors.Join(err, w.FS.Remove(filepath.Join(w.Dir, trashFolder, name)))
		}
		for _, folder := range lo.Uniq(append(folders, trashFolder, readersFolder)) {
			for folder != "." && w.FS.Remove(filepath.Join(w.Dir, folder)) == nil {
				folder = path.Dir(folder)
			}
		}
		return err
	})
}
