package main

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestWordsAreRankedWithTheirBytesKept(t *testing.T) {
	const want = "b\t3\na\t2\n\xff\t1\n"
	dir := Folder(t, map[string]string{"1.txt": "b a\u00a0b\r\n\n", "2.txt": "\xff\ta b", "empty.txt": ""})
	var printed strings.Builder
	OK(t, run(t.Context(), []string{"-memory", "8MiB", "-workers", "1", dir}, &printed))
	Equal(t, printed.String(), want)

	out := filepath.Join(t.TempDir(), "out")
	OK(t, run(t.Context(), []string{"-o", out, filepath.Join(dir, "1.txt"), filepath.Join(dir, "2*")}, &printed))
	OK(t, run(t.Context(), []string{filepath.Join(dir, "empty.txt")}, &printed))
	Equal(t, []string{Tree(t, out)["part-00000.tsv"], printed.String()}, []string{want, want})
}

func TestAMistakeGetsOneLine(t *testing.T) {
	for want, args := range map[string][]string{
		"absent.txt": {"absent.txt"},
		"-memory":    {"-memory", "lots", "x"},
		"usage":      nil,
		"workers":    {"-workers", "-1", "x"},
	} {
		err := run(t.Context(), args, nil)
		Fails(t, err, want)
		Equal(t, strings.Count(err.Error(), "\n"), 0)
	}
}
