//go:build !unix

package subprocess

import "os/exec"

// OwnGroup does nothing here: Cancel ends the command alone.
func OwnGroup(*exec.Cmd) {}
