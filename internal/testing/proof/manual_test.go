package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func manual(t *testing.T) map[string]string {
	pages := append(lo.Must(filepath.Glob("../../../docs/*.md")), "../../../README.md")
	Equal(t, len(pages) > 5, true)
	return lo.Associate(pages, func(path string) (string, string) { return path, string(lo.Must(os.ReadFile(path))) })
}

// A fragment is compiled as a function's body beside testdata/prelude.txt, and need not use all that it declares.
func TestTheManualsCodeCompiles(t *testing.T) {
	prelude, dir, overlay := string(lo.Must(os.ReadFile("testdata/prelude.txt"))), t.TempDir(), map[string]string{}
	var packages []string
	for path, page := range lo.OmitByKeys(manual(t), []string{"../../../docs/cookbook.md"}) { // Its example's test checks that page.
		for i, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1) {
			code, name := match[1], fmt.Sprint(strings.TrimSuffix(filepath.Base(path), ".md"), i)
			if strings.HasPrefix(code, "// Go 1.27\n") { // A test for that version has the same lines.
				chain := lo.Must(os.ReadFile("../../../examples/pipeline_wordcount/chain_go127_test.go"))
				Fails(t, errors.New(strings.ReplaceAll(string(chain), "\t", "")), strings.ReplaceAll(code, "\t", ""))
				continue
			} else if !strings.HasPrefix(code, "package ") {
				code = prelude + "\nfunc _() (err error) {\n{\n" + code + "}\nreturn\n}\n"
			}
			OK(t, os.WriteFile(filepath.Join(dir, name), []byte(code), 0o666))
			overlay[filepath.Join(lo.Must(os.Getwd()), name, "code.go")], packages = filepath.Join(dir, name), append(packages, "./"+name)
		}
	}
	list := File(t, "overlay.json", string(lo.Must(json.Marshal(map[string]any{"Replace": overlay}))))
	output, err := exec.CommandContext(t.Context(), "go", append([]string{"build", "-gcflags=-e", "-overlay", list}, packages...)...).
		CombinedOutput()
	faults := lo.Reject(strings.Split(string(output), "\n"), func(line string, _ int) bool {
		return line == "" || line[0] == '#' || strings.Contains(line, "and not used")
	})
	Equal(t, faults, nil)
	if !strings.Contains(string(output), "and not used") {
		OK(t, err)
	}
	Equal(t, len(packages) > 10, true)
}

func TestTheManualNamesOnlyTestsAndPagesThatExist(t *testing.T) {
	var tests strings.Builder
	OK(t, filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			tests.Write(lo.Must(os.ReadFile(path)))
		}
		return err
	}))
	for path, page := range manual(t) {
		for _, name := range regexp.MustCompile(`\b(Test|Benchmark|Fuzz)[A-Z]\w+`).FindAllString(page, -1) {
			Equal(t, []any{name, strings.Contains(tests.String(), "func "+name+"(")}, []any{name, true})
		}
		for _, link := range regexp.MustCompile(`\]\(([\w/]+\.\w+)[#)]`).FindAllStringSubmatch(page, -1) {
			OK(t, lo.T2(os.Stat(filepath.Join(filepath.Dir(path), link[1]))).B)
		}
	}
}
