package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// uploads are named by the hash of their content. Each is pending until its job has ended.
type uploads struct{ partial, pending, accepted string }

func openUploads(state string) (uploads, error) {
	u := uploads{filepath.Join(state, "partial"), filepath.Join(state, "pending"), filepath.Join(state, "accepted")}
	return u, errors.Join(os.RemoveAll(u.partial), os.MkdirAll(u.partial, 0o700), os.MkdirAll(u.pending, 0o700),
		os.MkdirAll(u.accepted, 0o700))
}

func (u uploads) save(body io.Reader) (name string, _ error) {
	file, err := os.CreateTemp(u.partial, "")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), body)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	name = fmt.Sprintf("%x.csv", hash.Sum(nil))
	return name, moveOnce(file.Name(), filepath.Join(u.pending, name))
}

func (u uploads) settle(name string, isAccepted bool) (err error) {
	if isAccepted {
		err = moveOnce(filepath.Join(u.pending, name), filepath.Join(u.accepted, name))
	} else {
		err = os.Remove(filepath.Join(u.pending, name))
	}
	if errors.Is(err, fs.ErrNotExist) { // A repeat of it has ended first.
		return nil
	}
	return err
}

// moveOnce keeps a file that is there, which a job may be reading or have read.
func moveOnce(from, to string) error {
	if err := os.Link(from, to); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Remove(from)
}
