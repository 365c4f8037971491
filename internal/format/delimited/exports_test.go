package delimited_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/klauspost/compress/gzip"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestExportsAsOtherProgramsWriteThem(t *testing.T) {
	want := []person{{1, "a"}, {2, `say "hi"`}}
	for _, c := range []struct {
		text, refusal string
		option        files.Option
	}{
		{text: "id,name\n1,a,\n2,\"say \"\"hi\"\"\",,\n"},
		{text: "id,name,\n1,a\n2,say \"hi\",\n"},
		{text: "\ufeffsep=;\r\nid;name\r\n1;a\r\n2;say \"hi\"\r\n"},
		{"id,name\n1,a\n2,\"say \\\"hi\\\"\"\n", "files.BackslashEscapes", files.BackslashEscapes()},
		{
			gzipped("id,name\n1,a\n2,say \"hi\"\n"),
			`it is gzip data, which its name does not say: rename it, or give the option files.Decompress("gzip")`,
			files.Decompress("gzip"),
		},
	} {
		path := File(t, "in.csv", c.text)
		if c.refusal != "" {
			_, err := TryRead(t, files.ReadCSV[person](path, files.Header()), 1<<20)
			Fails(t, err, c.refusal)
		}
		got, err := TryRead(t, files.ReadCSV[person](path, files.Header(), c.option), 7)
		Equal(t, []any{got, err}, []any{want, nil})
	}
	_, err := TryRead(t, files.ReadCSV[person](File(t, "in.csv", "id,name\n1,a,b\n"), files.Header()), 99)
	Fails(t, err, "line 2", "found 3 fields")
}

func TestOtherCompressionAndArchives(t *testing.T) {
	var zipped, tarred bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for _, member := range [][2]string{
		{"in/", ""}, {"in/1.csv", "id;name\n1;a\n"}, {"__MACOSX/in/._1.csv", "\x00"}, {"in/2.csv.gz", gzipped("name,id\nb,2\nc,x\n")},
	} {
		lo.Must(lo.Must(archive.Create(member[0])).Write([]byte(member[1])))
	}
	OK(t, archive.Close())
	_, err := TryRead(t, files.ReadCSV[person](File(t, "in.ZIP", zipped.String()), files.Header()), 9)
	Fails(t, err, "in.ZIP/in/2.csv.gz, line 3", `"x"`)
	Equal(t, Read(t, files.ReadLines(File(t, "in.zip", zipped.String()), files.SkipLines(1))), []string{"1;a", "b,2", "c,x"})
	for _, name := range []string{"xz", "lz4"} {
		packed := OnlyFile(t, Write(t, []string{"a", "b"}, files.WriteLines, files.Compress(name)))
		Equal(t, Read(t, files.ReadLines(File(t, "in.txt."+strings.ToUpper(name), packed))), []string{"a", "b"})
		_, err := TryRead(t, files.ReadLines(File(t, "in."+name, packed[:len(packed)-6])), 9)
		Fails(t, err, "cut off")
	}
	OK(t, tar.NewWriter(&tarred).WriteHeader(&tar.Header{Name: "a"}))
	for name, content := range map[string]string{
		"in.tar": tarred.String(),
		"in.TGZ": gzipped(tarred.String()),
		"in.gz":  gzipped(tarred.String()),
	} {
		_, err := TryRead(t, files.ReadLines(File(t, name, content)), 9)
		Fails(t, err, name, "tar archive")
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	lo.Must(w.Write([]byte(text)))
	lo.Must0(w.Close())
	return out.String()
}

type person struct {
	ID   int64
	Name string
}
