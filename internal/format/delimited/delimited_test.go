package delimited_test

import (
	stdjson "encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/text"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/testing/typegen"
)

func TestMain(m *testing.M) { Main(m, "250") }

func TestRandomTypesComeBack(t *testing.T) {
	job, dir := NewJob(t, 64<<20), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		row := typegen.Options{}.Struct(t, 3)
		rows, want := typegen.Rows(t, row)
		d := delimited.NewDialect(rapid.SampledFrom([]delimited.Syntax{
			delimited.CSV, delimited.Delimited, delimited.JSON,
		}).Draw(t, "syntax"))
		d.Header = d.Syntax != delimited.JSON && rapid.Bool().Draw(t, "header")
		d.Backslashes = d.Syntax == delimited.CSV && rapid.Bool().Draw(t, "backslashes")
		d.Compression = lo.Must(delimited.CompressorNamed(rapid.SampledFrom([]string{"", "", "", "", "gz", "lz4"}).Draw(t, "compression")))
		file, err := typegen.Write(job, rows, d.Syntax != delimited.JSON, func(columns []dataset.Column) (dataset.Format, error) {
			return delimited.NewFormat(d, text.Style{}, columns)
		})
		path := filepath.Join(dir, "rows"+d.Compression.Extension)
		OK(t, errors.Join(err, os.WriteFile(path, file, 0o666)))
		job.SplitSize = int64(1 + len(file)/rapid.IntRange(1, 5).Draw(t, "splits"))
		got, err := typegen.Read(job, path, row, &d)
		OK(t, err)
		Equal(t, got, want, typegen.Comparing())
	})
}

func TestAJSONArrayIsStreamedHoweverItIsIndented(t *testing.T) {
	type row struct {
		Text string
		List []int
	}
	job, path, d := NewJob(t, 2<<20), filepath.Join(t.TempDir(), "rows"), delimited.NewDialect(delimited.JSON)
	rapid.Check(t, func(t *rapid.T) {
		one := row{rapid.StringMatching(`[\]\[{},"\\\na]{0,9}`).Draw(t, "text"), []int{1, 2}}
		want := slices.Repeat([]any{one}, rapid.SampledFrom([]int{1, 2, 3000}).Draw(t, "rows"))
		file := lo.Must(stdjson.Marshal(want))
		if indent := rapid.SampledFrom([]string{"", "\t", "\r "}).Draw(t, "indent"); indent != "" {
			file = lo.Must(stdjson.MarshalIndent(want, "", indent))
		}
		OK(t, os.WriteFile(path, file, 0o666))
		got, err := typegen.Read(job, path, reflect.TypeFor[row](), &d)
		OK(t, err)
		Equal(t, slices.EqualFunc(got, want, reflect.DeepEqual), true)
		OK(t, os.WriteFile(path, file[:rapid.IntRange(1, len(file)-1).Draw(t, "cut")], 0o666))
		_, err = typegen.Read(job, path, reflect.TypeFor[row](), &d)
		Fails(t, err, "cut off")
	})
}
