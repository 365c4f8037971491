package spark

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestAnErrorCrossesWithWhatItWrapped(t *testing.T) {
	_, missing := os.Open(filepath.Join(t.TempDir(), "missing"))
	var got report
	OK(t, unpack(pack(report{Err: newRemoteError(errors.Join(missing, fmt.Errorf("stage: %w", io.EOF)))}), &got))
	Equal(t, []bool{errors.Is(got.Err, fs.ErrNotExist), errors.Is(got.Err, io.EOF), errors.Is(got.Err, fs.ErrExist)},
		[]bool{true, true, false})
}

func TestALinkThatIsCutOffIsNoEndOfTheBlocks(t *testing.T) {
	var wire bytes.Buffer
	OK(t, (&link{out: &wire, ended: true}).send(0, 0, []byte("block")))
	var got []string
	for block, err := range (&link{in: bufio.NewReader(&wire)}).payloads {
		got = append(got, fmt.Sprint(string(block), " ", err))
	}
	Equal(t, got, []string{"block <nil>", " EOF"})
}
