//go:build unix

package subprocess_test

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/subprocess"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestCancellingEndsACommandsChildrenToo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	command := exec.CommandContext(ctx, "sh", "-c", "sleep 600 & echo started; wait")
	subprocess.OwnGroup(command)
	output := bufio.NewReader(lo.Must(command.StdoutPipe()))
	OK(t, command.Start())
	Equal(t, lo.Must(output.ReadString('\n')), "started\n")
	cancel()
	Equal(t, lo.Must(io.ReadAll(output)), nil) // The child would keep the pipe open.
	Fails(t, command.Wait(), "killed")
}
