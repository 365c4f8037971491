//go:build !linux && !darwin

package dataset

import "io/fs"

func touchedAt(fs.FileInfo) int64 { return 0 }
