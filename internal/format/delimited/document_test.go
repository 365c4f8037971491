package delimited_test

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// careless ignores every error.
func careless(file io.Reader, rows *files.Rows[string]) error {
	for lines := bufio.NewScanner(file); lines.Scan() && lines.Text() != "stop"; {
		if lines.Text() == "bad" {
			_ = rows.Reject(lines.Text(), errors.New("it is bad"))
		} else {
			_ = rows.Emit(lines.Text())
		}
	}
	return nil
}

func TestAnOwnFormatIsUnpackedAndSetsRowsAside(t *testing.T) {
	dir := Folder(t, map[string]string{"a.zip": zipOf(t, "x", "one\nbad\n", "y", "two\n"), "b": "caf\xe9\nskip\n"})
	bad := stage.NewOutput[files.BadRow]("bad")
	var rows []string
	var rejected []files.BadRow
	source := files.ReadWith(dir, careless, files.Reject(bad, 1), files.Charset("latin1"), files.Where("value", "!=", "skip"))
	lo.Must(job.Run(t.Context(), pipeline.From(source).To(pipeline.Into(&rows)).Output(bad, pipeline.Into(&rejected))))
	Equal(t, rows, []string{"one", "two", "café"})
	Equal(t, rejected, []files.BadRow{{File: filepath.Join(dir, "a.zip") + "/x", Line: 2, Text: "bad", Reason: "it is bad"}})
}

func TestWhatAnOwnFormatIgnoresStillFailsTheJob(t *testing.T) {
	Fails(t, failure(t, files.ReadWith(File(t, "in.txt", "one\nbad\n"), careless)), "in.txt, row 2", "it is bad")
	for _, start := range []string{"one\n", "stop\n"} {
		damaged := strings.Replace(zipOf(t, "x", start+strings.Repeat("row\n", 50_000)+"last\n"), "last", "lost", 1)
		Fails(t, failure(t, files.ReadWith(File(t, "in.zip", damaged), careless)), "in.zip/x", "damaged")
	}
}

func TestAnOwnFormatsErrorOrPanicNamesTheFile(t *testing.T) {
	path := File(t, "in.txt", "one\n")
	Fails(t, failure(t, files.ReadWith(path, func(_ io.Reader, rows *files.Rows[int]) error {
		rows.SetLine(7)
		return io.EOF
	})), "in.txt, line 7", "EOF")
	Fails(t, failure(t, files.ReadWith(path, func(io.Reader, *files.Rows[int]) error { panic("boom") })), "in.txt", "boom")
	Fails(t, failure(t, files.ReadWith[int](path, nil)), "is nil")
	Fails(t, failure(t, files.ReadWith(path, careless, files.Header())), "Header does not apply")
}
