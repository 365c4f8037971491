//go:build !unix

package dataset

import (
	"io/fs"
	"os"
)

// identity tells a file from one that took its name.
type identity struct{ listed fs.FileInfo }

func identityOf(info fs.FileInfo) identity {
	if info.Sys() == nil {
		return identity{}
	}
	return identity{info}
}

func (i identity) is(info fs.FileInfo) bool { return os.SameFile(i.listed, info) }
