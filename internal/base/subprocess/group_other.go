//go:build !unix

package subprocess

import (
	"os"
	"os/exec"
)

// OwnGroup does nothing here: Cancel ends the command alone.
func OwnGroup(*exec.Cmd) {}

// KeepFromChildren does nothing here, where a command inherits only the files that it is given.
func KeepFromChildren(*os.File) {}
