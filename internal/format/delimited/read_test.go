package delimited_test

import (
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

func TestQuotedLineBreaksSurviveEverySplitSize(t *testing.T) {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.UseCRLF = true
	want := lo.Times(200, func(i int) person {
		name := []string{"plain", "two\nlines", `say "hi"`, "\"\n\",\n7,x", "", "a,b\n\n"}[i%6]
		lo.Must0(w.Write([]string{fmt.Sprint(i), name}))
		return person{int64(i), strings.ReplaceAll(name, "\n", "\r\n")}
	})
	w.Flush()
	path := File(t, "a.csv", "id,name\r\n"+text.String())
	for size := int64(1); size <= 64; size += lo.Ternary[int64](testing.Short(), 9, 1) {
		got, err := TryRead(t, files.ReadCSV[person](path, files.Header()), size)
		OK(t, err)
		Equal(t, got, want)
	}
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	header := files.Header()
	for name, c := range map[string]struct {
		text    string
		options []files.Option
	}{
		"mark.csv":     {"\ufeff\"id\",\"name\"\n1,é", nil},
		"mark.csv.gz":  {gzipped("\ufeff\"id\",\"name\"\n") + gzipped("1,é\n"), nil},
		"order.csv":    {" NAME ,extra,Id\r\né,x, 1\r\n", nil},
		"blank.csv":    {"\nid,name\n,\n\n1,é\n\n", nil},
		"semi.csv":     {"\"id\";\"name\"\n1.0;é", nil},
		"padded.csv":   {"id, name\n1, \"é\"", nil},
		"mac.csv":      {"id,name\r1,é\r", nil},
		"utf16.csv":    {"\xff\xfei\x00d\x00,\x00n\x00a\x00m\x00e\x00\n\x001\x00,\x00\xe9\x00", nil},
		"latin.csv":    {"id,name\n1,\xe9", []files.Option{files.Charset("windows-1252")}},
		"title.csv":    {"Staff\nid;name\n1;é", []files.Option{files.SkipLines(1), files.Separator(";")}},
		"long_sep.csv": {"id||name\n1||é", []files.Option{files.Separator("||")}},
	} {
		for _, size := range []int64{3, 1 << 20} {
			got, err := TryRead(t, files.ReadCSV[person](File(t, name, c.text), append(c.options, header)...), size)
			OK(t, err)
			Equal(t, got, []person{{1, "é"}})
		}
	}
}

func TestTheWantedNamesShowASeparatorThatNoFirstRowDoes(t *testing.T) {
	for text, want := range map[string][]person{"id;name\n": nil, "id\tname": nil, "name|id\n\"a\nb\"|1\n": {{1, "a\nb"}}} {
		got, err := TryRead(t, files.ReadCSV[person](File(t, "a.csv", text), files.Header()), 1<<20)
		OK(t, err)
		Equal(t, fmt.Sprint(got), fmt.Sprint(want))
	}
	_, err := TryRead(t, files.ReadCSV[person](File(t, "a.csv", "id;name\n1\n"), files.Header()), 1<<20)
	Fails(t, err, "line 2", "column 2 (name) is missing")
}

func TestABadRowIsNamedWithItsPlaceAndCause(t *testing.T) {
	for text, want := range map[string][]string{
		"id,name\n1,a\n2,b\nx3,c\n":    {"line 4", "column 1 (id)", `found "x3", expected an integer`},
		"id,name\n1,\"a\nb\"\n2\n":     {"line 4", "column 2 (name) is missing"},
		"id,name\n,a\n":                {"line 2", "must be a pointer"},
		"id,name\n1;a\n":               {`the separator may be ";"`},
		"Staff list\n\nid,name\n1,a\n": {"line 3 looks like the header"},
		"id,name\n1,\xe9\n":            {"line 2", "not UTF-8"},
		"id,name\n1,\"open\n2,b\n":     {"line 2", "still open"},
		"id,name,ID\n1,a,2\n":          {"stand for the column"},
	} {
		for _, size := range []int64{5, 1 << 20} {
			_, err := TryRead(t, files.ReadCSV[person](File(t, "in.csv", text), files.Header()), size)
			Fails(t, err, append(want, "in.csv", `stage "read`)...)
		}
	}
	for text, want := range map[string]string{
		`{"id":1}`: "missing", `{"id":1.5,"name":""}`: "an integer", `{"id":1,"name":"a"`: "ends inside", `[1]`: "a JSON object",
		`{"x":` + strings.Repeat("[", 20_000): "depth",
	} {
		_, err := TryRead(t, files.ReadJSON[person](File(t, "in.jsonl", `{"id":1,"name":"a"}`+"\n"+text)), 1<<20)
		Fails(t, err, "in.jsonl, line 2", want)
	}
}

func TestTimesFollowTheirLayoutAndZone(t *testing.T) {
	path, zone := File(t, "a.tsv", "01/02/2024\n"), time.FixedZone("", 3600)
	_, err := TryRead(t, files.ReadTSV[time.Time](path), 100)
	Fails(t, err, "needs a time layout")
	Equal(t, Read(t, files.ReadTSV[time.Time](path, files.TimeLayout("02/01/2006"), files.TimeZone(zone))),
		[]time.Time{time.Date(2024, 2, 1, 0, 0, 0, 0, zone)})
}

func TestBadRowsCanBeRejectedUpToALimit(t *testing.T) {
	path, rejects := File(t, "in.tsv", "1\ta\nx\tb\n3\tc\n4\n"), stage.NewOutput[files.BadRow]("rejects")
	var good []person
	var bad []files.BadRow
	run := func(limit int64) (*job.Result, error) {
		p := Values(files.ReadTSV[person](path, files.Reject(rejects, limit))).To(pipeline.Into(&good))
		return job.Run(t.Context(), p.Output(rejects, pipeline.Into(&bad)).SplitSize(5))
	}
	result, err := run(2)
	OK(t, err)
	Equal(t, good, []person{{1, "a"}, {3, "c"}})
	Equal(t, fmt.Sprintf("%d %s %q %d %d", bad[0].Line, bad[0].Column, bad[0].Text, bad[1].Line,
		result.Counters["files"]["rejected rows"]), `2 ID "x\tb" 4 2`)
	_, err = run(1)
	Fails(t, err, "one more than the 1 bad rows")
}

func TestARejectedRowThatIsNotUTF8FitsJSON(t *testing.T) {
	bad, out := stage.NewOutput[files.BadRow]("bad"), t.TempDir()
	names := pipeline.From(files.ReadCSV[string](File(t, "names.csv", "Zo\xeb\n"), files.Reject(bad, 1)))
	OK(t, lo.T2(job.Run(t.Context(), names.To(pipeline.Discard()).Output(bad, files.WriteJSON(out)))).B)
	rows := lo.Must(job.Collect(t.Context(), pipeline.From(files.ReadJSON[files.BadRow](out))))
	Equal(t, lo.Must(strconv.Unquote(rows[0].Value.Text)), "Zo\xeb")
}

func TestTheUsualCommandsAgreeOnCompression(t *testing.T) {
	lines := lo.Times(50_000, func(i int) string { return fmt.Sprint("line ", i*i) })
	text := strings.Join(lines, "\n") + "\n"
	for extension, tool := range map[string]string{"gz": "gzip", "bz2": "bzip2", "zst": "zstd"} {
		t.Run(tool, func(t *testing.T) {
			if _, err := exec.LookPath(tool); err != nil {
				t.Skip(tool, "is not installed")
			}
			pipe := func(input, flag string) string {
				command := exec.CommandContext(t.Context(), tool, flag)
				command.Stdin = strings.NewReader(input)
				return string(lo.Must(command.Output()))
			}
			packed := pipe(text, "-c")
			Equal(t, slices.Equal(Read(t, files.ReadLines(File(t, "a."+extension, packed+packed))), slices.Concat(lines, lines)), true)
			for _, damaged := range []string{
				"", packed[:len(packed)/2], packed[:len(packed)-1], packed[:999] + "damage" + packed[1005:], text,
			} {
				_, err := TryRead(t, files.ReadLines(File(t, "a."+extension, damaged)), 1<<20)
				Fails(t, err, "a."+extension, "damaged")
			}
			written := Write(t, lines, files.WriteLines, files.Compress(extension))
			Equal(t, pipe(Tree(t, written)["part-00000.txt."+extension], "-dc") == text, true)
		})
	}
}

func TestLongRecordsHaveAnAdjustableLimit(t *testing.T) {
	path := File(t, "a.gz", gzipped("short\n"+strings.Repeat("x", 3<<20)+"\n"))
	Equal(t, len(Read(t, files.ReadLines(path))[1]), 3<<20)
	_, err := TryRead(t, files.ReadLines(path, files.MaxRecordSize(1<<20)), 1<<20)
	Fails(t, err, "line 2", "longer than the limit of 1.0 MiB")
	_, err = TryRead(t, files.ReadLines(path), 1<<20, job.Memory(8<<20))
	Fails(t, err, "line 2", "needs a budget of 37 MiB")
}

func TestIntegersReadAsStrconvDoes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want := rapid.SliceOfN(rapid.Int64(), 20, 50).Draw(r, "numbers")
		path := File(t, "a", strings.Join(lo.Map(want, func(n int64, _ int) string { return fmt.Sprintln(n) }), ""))
		Equal(r, Read(t, files.ReadTSV[int64](path)), want)
		Equal(r, lo.Map(Read(t, files.ReadTSV[record.Record](path, files.Schema("n:bigint"))), func(r record.Record, _ int) int64 {
			return r.At(0).Bigint()
		}), want)
		Equal(r, slices.Sorted(maps.Values(Tree(t, Write(t, want, files.WriteTSV))))[0], Tree(t, filepath.Dir(path))["a"])
	})
	for _, bad := range []string{"-", "1:", "1/2", "12345678x", "--1", "1-", "99999999999999999999"} {
		_, err := TryRead(t, files.ReadTSV[int64](File(t, "a", bad+"\n"+strings.Repeat("1\n", 30))), 100)
		Fails(t, err, "line 1", "expected an integer")
	}
}

func TestAShortRowOfQuotedDelimitersIsNotBlank(t *testing.T) {
	type row struct{ A, B, C string }
	for _, line := range []string{`,","`, `,""""`} {
		_, err := TryRead(t, files.ReadCSV[row](File(t, "in.csv", "a,b,c\n"+line+"\nd,e,f\n")), 1<<20)
		Fails(t, err, "line 2")
	}
	Equal(t, len(Read(t, files.ReadCSV[row](File(t, "in.csv", "a,b,c\n\"\",\"\"\nd,e,f\n")))), 2)
}

func TestTextThatStartsLikeAByteOrderMarkComesBack(t *testing.T) {
	rows := []string{"\ufeffa", "\ufeffb"}
	Equal(t, Read(t, files.ReadCSV[string](Write(t, rows, files.WriteCSV))), rows)
	Equal(t, Read(t, files.ReadTSV[string](Write(t, rows, files.WriteTSV))), rows)
	Equal(t, Read(t, files.ReadLines(Write(t, rows, files.WriteLines))), rows)
}

func TestSplitsFindTheirRecordsHoweverRareQuotesAre(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	for range 30 {
		quoted := []string{"a,b", `"`, "\n", strings.Repeat("1,looks like a row\n", pick(1, 30, 200)), ",\"\n\"x\",\n\""}
		rarity, text := pick(1, 5, 100), new(strings.Builder)
		w := csv.NewWriter(text)
		want := lo.Times(400, func(i int) person {
			name := lo.Ternary(random.IntN(rarity) == 0, quoted[random.IntN(len(quoted))], "plain")
			lo.Must0(w.Write([]string{fmt.Sprint(i), name}))
			return person{int64(i), name}
		})
		w.Flush()
		got, err := TryRead(t, files.ReadCSV[person](File(t, "a.csv", text.String())), int64(pick(150, 700, 2500)+random.IntN(50)))
		OK(t, err)
		Equal(t, got, want)
	}
}
