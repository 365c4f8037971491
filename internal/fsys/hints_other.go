//go:build !linux

package fsys

import "os"

func startWriteback(*os.File, int64, int64) {}

func punchHole(*os.File, int64, int64) {}

func dropCache(*os.File) {}
