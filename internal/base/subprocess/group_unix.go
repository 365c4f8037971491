//go:build unix

package subprocess

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// OwnGroup makes the command's Cancel end its children too.
func OwnGroup(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error {
		if err := syscall.Kill(-command.Process.Pid, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
			return err
		}
		return os.ErrProcessDone
	}
}

// KeepFromChildren closes an inherited file in the commands that this process starts.
func KeepFromChildren(file *os.File) { syscall.CloseOnExec(int(file.Fd())) }
