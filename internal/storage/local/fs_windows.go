package local

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/sys/windows"
)

func createNameless(dir string) (*os.File, error) {
	name := filepath.Join(dir, "mr2-spill-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

// syncDir does nothing: Windows cannot flush a folder, and NTFS journals its entries.
func syncDir(string) error { return nil }

// folderLock locks a file named after the folder, since Windows cannot lock one.
func folderLock(dir string) *flock.Flock {
	sum := sha256.Sum256([]byte(strings.ToLower(dir)))
	return flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("mr2-%x.lock", sum[:16])))
}
