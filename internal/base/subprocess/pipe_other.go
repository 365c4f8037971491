//go:build !linux

package subprocess

import "os"

// Widen does nothing here.
func Widen(*os.File) {}
