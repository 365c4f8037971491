package commit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// claim refuses a folder that this file system takes for another of the output's, as macOS and Windows do
// where names differ only in case. Two partitions would be mixed in it. The caller holds mu, or is a Policy.
func (o *Output) claim(dir string) error {
	folded := strings.ToLower(dir)
	other, known := o.folderCases[folded]
	if !known {
		o.folderCases[folded] = dir
	}
	if !known || other == dir {
		return nil
	}
	a, missing := o.FS.Stat(dir)
	if b, err := o.FS.Stat(other); missing == nil && err == nil && os.SameFile(a, b) {
		return fmt.Errorf("the folders %q and %q in %s differ only in case, which its file system cannot tell apart",
			filepath.Base(other), filepath.Base(dir), o.Dir)
	}
	return nil
}
