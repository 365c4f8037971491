package console_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/cli/console"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/table"
)

// inFolder returns a console whose warehouse lies among some files, in what is now the current folder.
func inFolder(t *testing.T, files map[string]string) *console.Console {
	t.Chdir(Folder(t, files))
	return &console.Console{Warehouse: lo.Must(table.Open("warehouse")), Out: io.Discard, Notes: io.Discard, RunJob: job.Run}
}

func script(t *testing.T, c *console.Console, statements string) string {
	t.Helper()
	var printed strings.Builder
	c.Out = &printed
	OK(t, c.Run(t.Context(), statements))
	return printed.String()
}

func TestAnErrorGivesItsLineAndStopsTheScript(t *testing.T) {
	con := inFolder(t, nil)
	script(t, con, "create table t (a bigint) partitioned by (h bigint)")
	for statement, want := range map[string]string{
		"create table t (a bigint)":              "line 2: table t already exists",
		"create table u (\na whole)":             `line 3: column "a": type "whole" is not one of`,
		"create table u (a bigint, A string)":    `line 2: column "A" appears twice`,
		"desc none":                              "line 2: table none does not exist",
		"insert into t values (1)":               `line 2: found "insert into t`,
		"alter table t add partition (h='x)":     "line 2: the quote ' is not closed",
		"alter table t add partition (h='x')":    "expected an integer",
		"tunnel upload a.txt t/h=1":              "-acp true creates it",
		"tunnel upload a.txt t/h=1/m=2":          "with commas between",
		"tunnel upload a.txt t/h=1 -h":           "needs an argument",
		"tunnel download t a.txt -dfp 'yyyy-ww'": "w is not supported",
		"tunnel upload none.txt t/h=1 -acp true": "none.txt: no such file",
		"add file none.txt":                      "none.txt: no such file",
	} {
		err := con.Run(t.Context(), "show tables;\n"+statement+";\ndrop table t")
		Fails(t, err, want)
	}
	Equal(t, script(t, con, "show tables; show partitions t"), "t\n")
}

func TestTunnelFlags(t *testing.T) {
	for flags, c := range map[string]struct{ file, want string }{
		"":                          {"1,,2024-01-31 09:30:00\r\n,b,", "1\t\\N\t2024-01-31 09:30:00\n\\N\tb\t\\N\n"},
		`-fd "||" -rd ';' -ni NULL`: {"1||a\nb||NULL;2||||NULL;", "1\ta\\nb\t\\N\n2\t\t\\N\n"},
		`-fd \u0001 -c gbk`:         {"1\x01\xd6\xd0\x01", "1\t中\t\\N\n"},
		"-h true":                   {"S,at,ID\na,,1", "1\ta\t\\N\n"},
		"-h TRUE -cf true":          {"x,y,z\n1,\"a,b\",", "1\ta,b\t\\N\n"},
		"-ss false":                 {"1\n2,b,,extra", "1\t\\N\t\\N\n2\tb\t\\N\n"},
		"-dbr true -mbr 1":          {"x,a,\n2,b,", "2\tb\t\\N\n"},
		"-s only":                   {"1,a,", ""},
		"-dfp dd.MM.yyyy/HHmmssSSS": {"1,a,31.01.2024/093000250", "1\ta\t2024-01-31 09:30:00.25\n"},
	} {
		con := inFolder(t, map[string]string{"in.txt": c.file})
		script(t, con, "create table t (id bigint, s string, at datetime); tunnel upload in.txt t "+flags)
		Equal(t, script(t, con, "read t"), c.want)
	}
}

func TestAFailedUploadChangesNothing(t *testing.T) {
	con := inFolder(t, map[string]string{"good.txt": "1\n", "bad.txt": "2\nx\ny\n"})
	script(t, con, "create table t (n bigint) partitioned by (p string); tunnel upload good.txt t/p=1 -acp true")
	before := Tree(t, "warehouse")
	for _, target := range []string{"t/p=1 -ow true", "t/p=2 -acp true", "t/p=1 -dbr true -mbr 1"} {
		err := con.Run(t.Context(), "tunnel upload bad.txt "+target)
		Fails(t, err, "bad.txt, line ", "column 1 (n)")
		Equal(t, Tree(t, "warehouse"), before)
	}
}

func TestDownload(t *testing.T) {
	con := inFolder(t, map[string]string{"in.txt": "1e21,\"a,b\",2024-01-31 08:00:00\n0.5,,\n"})
	script(t, con, `create table t (x double, s string, at datetime) partitioned by (p string);
		tunnel upload in.txt t/p=1 -acp true -cf true -tz GMT+8; tunnel upload in.txt t/p='2' -acp true -cf true -tz UTC;
		tunnel download t out/all.csv -cf true -h true -wp true -ci 1; tunnel download t/p=1 out/one.txt -fd '\t' -tz UTC -limit 1`)
	err := con.Run(t.Context(), "tunnel download t/p=1 out/one.txt")
	Fails(t, err, "row 1", "holds the separator")
	Equal(t, Tree(t, "out"), map[string]string{
		"all/t.p=1.csv": "s,p\n\"a,b\",1\n,1\n", "all/t.p=2.csv": "s,p\n\"a,b\",2\n,2\n",
		"one.txt": "1000000000000000000000\ta,b\t2024-01-31 00:00:00\n",
	})
}

func TestImportTakesWhatItCanAndNamesTheRest(t *testing.T) {
	con := inFolder(t, map[string]string{
		"p/__tables__/a/__schema__":      "# a comment\r\nproject=p\r\ntable=a\r\ncolumns=s:STRING,at:DATETIME\r\npartitions=k:STRING\r\n",
		"p/__tables__/a/k=5%25/data":     "\"x,\"\"y\",2017-11-11 01:01:01 250\n\"\\N\",\\N",
		"p/__tables__/a/k=empty/.keep":   "",
		"p/old/__schema__":               "table=old\ncolumns=n:BIGINT",
		"p/old/R_000000":                 "7\n",
		"p/__tables__/named/__schema__":  "table=other\ncolumns=n:BIGINT",
		"p/__tables__/nested/__schema__": "table=nested\ncolumns=m:MAP<STRING,STRUCT<x:BIGINT>>,t:TIMESTAMP,b:BINARY,d:DATE",
		"p/__tables__/nested/data":       `"{""k"":{}}",2018-01-04 15:57:55.123456789,YWJj,2018-01-04`,
		"p/__tables__/broken/__schema__": "table=broken\ncolumns=n:BIGINT",
		"p/__tables__/broken/data":       "1\n2,3\n",
		"p/__resources__/f.txt":          "text",
		"p/__resources__/part/__ref__":   "# comment\np.a(k=empty)",
	})
	var printed strings.Builder
	con.Notes = &printed
	Fails(t, con.Import(t.Context(), "p"), "1 of 7")
	Fails(t, errors.New(printed.String()), `table named takes the name of its folder`, "data, line 2")
	Equal(t, script(t, con, "show tables; list resources; show partitions a; read a; read old; read nested"),
		"a\nnamed\nnested\nold\nf.txt\npart\nk=5%25\nk=empty\nx,\"y\t2017-11-11 01:01:01.25\t5%25\n\\N\t\\N\t5%25\n7\n"+`{"k":{"x":null}}`+
			"\t2018-01-04 15:57:55.123456789\tabc\t2018-01-04\n")
}
