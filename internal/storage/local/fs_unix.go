//go:build unix

package local

import (
	"errors"
	"os"

	"github.com/gofrs/flock"
)

func createNameless(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "mr2-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// folderLock locks the folder itself.
func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }
