package main

import (
	"strings"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

// mr2 runs the command, and returns what it printed to both streams.
func mr2(t *testing.T, stdin string, args ...string) (string, error) {
	var printed strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&printed)
	root.SetErr(&printed)
	err := root.ExecuteContext(t.Context())
	return printed.String(), err
}

func TestSplitKeepsRowsAsTheyWere(t *testing.T) {
	t.Chdir(Folder(t, map[string]string{
		"a.tsv": "b\t007\n../a\t\"\t\\N\nb\t\xff\n", "b.tsv": "b\tlast",
		"c.csv": "\ufeffid,Shop Name,note\r\n1,\"x,y\",\"two\nlines\"\r\n\r\n2,z,\"\"\r\n",
	}))
	for _, c := range []struct {
		args, printed string
		want          map[string]string
	}{
		{
			"--by 0 a.tsv b.tsv", "",
			map[string]string{"b/b-0000": "b\t007\nb\t\xff\nb\tlast\n", "%2E.%2Fa/%2E.%2Fa-0000": "../a\t\"\t\\N\n"},
		},
		{"--by 1,0 b.tsv", "", map[string]string{"last/b/last-b-0000": "b\tlast\n"}},
		{"--by shop_name --header --drop-keys c.csv", "mr2: blank lines left out: 1\n", map[string]string{
			"x,y/x,y-0000": "id,note\n1,\"two\nlines\"\n", "z/z-0000": "id,note\n2,\"\"\n",
		}},
	} {
		printed, err := mr2(t, "", strings.Fields("split --overwrite -o out "+c.args)...)
		OK(t, err)
		c.want["_SUCCESS"] = "mr2 output 1\n"
		Equal(t, Tree(t, "out"), c.want)
		Equal(t, printed, c.printed)
	}
}

func TestSplitExplainsItsRefusals(t *testing.T) {
	t.Chdir(Folder(t, map[string]string{
		"a.tsv":     "a\tb\nc\n",
		"b.tsv":     "x\ty\n1\t2\n",
		"c.tsv":     "y\tx\n1\t2\n",
		"semi.csv":  "a;b\n",
		"full/file": "",
	}))
	for args, want := range map[string]string{
		"--by 1 a.tsv":                     `a.tsv, line 2: "c" has no column 1`,
		"--by name a.tsv":                  "a name needs --header",
		"--by z --header b.tsv":            `has no column "z"`,
		"--by x --header b.tsv c.tsv":      "differs from",
		"--by 0 semi.csv":                  `the separator may be ";"`,
		"--by 0 a.tsv semi.csv":            "cannot share files",
		"--by 0 --compress rar a.tsv":      `"rar"`,
		"--by 0 a.tsv -o full":             "--overwrite",
		"--by 0 absent.tsv":                "absent.tsv",
		"--by 0 a.tsv -o full --overwrite": "mr2 did not write",
	} {
		_, err := mr2(t, "", strings.Fields("split -o out "+args)...)
		Fails(t, err, want)
		Equal(t, Tree(t, "out"), nil)
	}
}
