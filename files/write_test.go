package files_test

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

type format func(dir string, options ...files.Option) pipeline.Sink

// unsynced spares tests of formats the wait for the disk.
func unsynced() job.Option { return OnFS(&HookFS{}) }

func tryWrite[T any](t testing.TB, rows []T, sink pipeline.Sink) error {
	_, err := job.Run(t.Context(), values(pipeline.Slice(rows)).To(sink), unsynced())
	return err
}

func write[T any](t testing.TB, rows []T, sink format, options ...files.Option) string {
	t.Helper()
	dir := t.TempDir()
	OK(t, tryWrite(t, rows, sink(dir, options...)))
	return dir
}

func dataFiles(t testing.TB, dir string) map[string]string {
	return lo.OmitByKeys(Tree(t, dir), []string{"_SUCCESS"})
}

func names(t testing.TB, dir string) []string { return slices.Sorted(maps.Keys(dataFiles(t, dir))) }

type plain struct {
	Flag   bool
	Small  int8
	Wide   uint64
	Ratio  float32
	Text   string
	Maybe  *string
	Number *float64
	Place  struct{ X, Y int32 }
	Tags   []*string
	Inner  *struct{ Lists [][]int16 }
	Counts map[string]int
}

type everything struct {
	Plain plain
	When  time.Time
	Price *decimal.Decimal
}

func drawEverything(t *rapid.T) everything {
	e := everything{Plain: rapid.Make[plain]().Draw(t, "plain"), When: time.UnixMicro(rapid.Int64Range(-62135596800e6, 253402300799e6).Draw(t, "time")).UTC()}
	if rapid.Bool().Draw(t, "awkward") {
		e.Plain.Maybe = new(rapid.SampledFrom([]string{"", `\N`, "\"", "a,b\r\n", " ", "null"}).Draw(t, "text"))
		e.Plain.Number = new(rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1)}).Draw(t, "number"))
		e.Price = new(decimal.New(rapid.Int64().Draw(t, "digits"), rapid.Int32Range(-18, 0).Draw(t, "exponent")))
	}
	return e
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rows := rapid.SliceOfN(rapid.Custom(drawEverything), 0, 8).Draw(r, "rows")
		compress := files.Compress(rapid.SampledFrom([]string{"none", "gz", "zst"}).Draw(r, "compression"))
		Equal(r, read(t, files.ReadCSV[everything](write(t, rows, files.WriteCSV, files.Header(), compress), files.Header())), rows)
		Equal(r, read(t, files.ReadJSON[everything](write(t, rows, files.WriteJSON, compress))), rows)
		Equal(r, read(t, files.ReadParquet[everything](write(t, rows, files.WriteParquet, compress))), rows)
	})
}

func TestRecordsReadBackInEveryFormat(t *testing.T) {
	schema := record.MustParse("a:bigint,b:string,c:double,d:boolean,e:datetime,f:decimal")
	rows := []record.Record{
		lo.Must(record.Of(schema, -7, "", 0.1, true, time.Unix(1, 5000).UTC(), decimal.RequireFromString("-1.50"))),
		record.New(schema), lo.Must(record.Of(schema, nil, "x", nil, false, nil, nil)),
	}
	columns := files.Schema(schema.String())
	Equal(t, read(t, files.ReadTSV[record.Record](write(t, rows, files.WriteTSV), columns)), rows)
	Equal(t, read(t, files.ReadCSV[record.Record](write(t, rows, files.WriteCSV), columns)), rows)
	Equal(t, read(t, files.ReadJSON[record.Record](write(t, rows, files.WriteJSON), columns)), rows)
	Equal(t, read(t, files.ReadParquet[record.Record](write(t, rows, files.WriteParquet), columns)), rows)
}

func TestParquetIsReadByRowGroupAndColumn(t *testing.T) {
	rows := lo.Times(200_000, func(i int) person { return person{int64(i), fmt.Sprintf("%080d", i)} })
	dir := write(t, rows, files.WriteParquet, files.Compress("none"))
	var ids []struct{ ID int64 }
	result, err := job.Run(t.Context(), values(files.ReadParquet[struct{ ID int64 }](dir)).To(pipeline.Into(&ids)).SplitSize(1))
	OK(t, err)
	if source := result.Stages[0]; len(ids) != len(rows) || ids[123_456].ID != 123_456 || source.Tasks < 4 || source.BytesIn > 2<<20 {
		t.Errorf("%d rows from %d tasks and %d bytes", len(ids), source.Tasks, source.BytesIn)
	}
	whole := dataFiles(t, dir)["part-00000.parquet"]
	for _, damaged := range []string{whole[:len(whole)/2], whole[:5000] + "damage" + whole[5006:], ""} {
		_, err := tryRead(t, files.ReadParquet[person](File(t, "bad.parquet", damaged)), 1<<20)
		Fails(t, err, "bad.parquet", "damaged")
	}
}

func TestAValueThatAFormatCannotHoldIsAnError(t *testing.T) {
	dir := t.TempDir()
	for want, err := range map[string]error{
		"holds the separator":     tryWrite(t, []person{{1, "a long\tname"}}, files.WriteTSV(dir)),
		"or a line break":         tryWrite(t, []string{"a\nb"}, files.WriteLines(dir)),
		"would read back as NULL": tryWrite(t, []*string{new(`\N`)}, files.WriteTSV(dir)),
		"JSON cannot hold":        tryWrite(t, []person{{1, "\xff"}}, files.WriteJSON(dir)),
		"in microseconds":         tryWrite(t, []time.Time{time.Unix(0, 1)}, files.WriteParquet(dir)),
		"does not fit DECIMAL":    tryWrite(t, []decimal.Decimal{decimal.New(1, -3)}, files.WriteParquet(dir, files.DecimalScale(2))),
		"not supported":           tryWrite(t, []string{"日本"}, files.WriteTSV(dir, files.Charset("windows-1252"))),
		`"rar" is not one of`:     tryWrite(t, []string{}, files.WriteTSV(dir, files.Compress("rar"))),
		"does not apply":          tryWrite(t, []string{}, files.WriteParquet(dir, files.Header())),
		"too long for a file":     tryWrite(t, []string{strings.Repeat("/", 90)}, files.WriteTSV(dir, files.SplitByIndex(0))),
	} {
		Fails(t, err, want)
	}
	Equal(t, Tree(t, dir), nil)
}

func TestFormulasCanBeKeptAsText(t *testing.T) {
	Equal(t, dataFiles(t, write(t, []person{{-1, "=1+1"}}, files.WriteCSV, files.ForSpreadsheets()))["part-00000.csv"], "-1,'=1+1\n")
}

func TestMultiStorageLayouts(t *testing.T) {
	type row struct{ A, B, C string }
	rows := []row{{"a1", "b1", "x"}, {"a2", "b1", "y"}, {"a1", "b1", "z"}}
	Equal(t, dataFiles(t, write(t, rows, files.WriteTSV, files.SplitByIndex(0), files.Separator("|"))),
		map[string]string{"a1/a1-0000": "a1|b1|x\na1|b1|z\n", "a2/a2-0000": "a2|b1|y\n"})
	Equal(t, dataFiles(t, write(t, rows, files.WriteTSV, files.SplitBy("a", "b"), files.DropKeys())),
		map[string]string{"a1/b1/a1-b1-0000": "x\nz\n", "a2/b1/a2-b1-0000": "y\n"})
	Equal(t, names(t, write(t, rows, files.WriteTSV, files.SplitBy("A"), files.Compress("bz"))), []string{"a1.bz2/a1-0000.bz2", "a2.bz2/a2-0000.bz2"})
	upper := files.SplitByFunc("upper", func(_ stage.None, r row) string { return strings.ToUpper(r.B) })
	Equal(t, names(t, write(t, rows, files.WriteJSON, upper, files.HiveLayout())), []string{"upper=B1/part-00000.jsonl"})

	dir, branch := t.TempDir(), values(pipeline.Slice(rows))
	_, err := job.Run(t.Context(), pipeline.Union(branch, branch.AddReducer(stage.NewIdentityReducer)).To(files.WriteTSV(dir, files.SplitBy("B"))))
	OK(t, err)
	Equal(t, names(t, dir), []string{"b1/b1-0000", "b1/b1-0001"})
}

func TestAnyValueGetsItsOwnVisibleFolder(t *testing.T) {
	type row struct {
		Key *string
		N   int
	}
	keys := append(lo.ToSlicePtr([]string{"x/y", "x%2Fy", "k=v", "09:30", "a b", "日本", "", "null", "_SUCCESS", "..", ".", "%empty", "__HIVE_DEFAULT_PARTITION__", "\x00"}), nil)
	rows := lo.Map(keys, func(key *string, i int) row { return row{key, i} })
	byNumber := func(a, b row) int { return a.N - b.N }
	hive := write(t, rows, files.WriteParquet, files.SplitBy("Key"), files.HiveLayout())
	Equal(t, slices.SortedFunc(slices.Values(read(t, files.ReadParquet[row](hive, files.FolderColumns()))), byNumber), rows)
	pig := write(t, rows, files.WriteCSV, files.SplitBy("Key"))
	Equal(t, slices.SortedFunc(slices.Values(read(t, files.ReadCSV[row](pig))), byNumber), rows)
	Equal(t, len(names(t, pig)), len(rows))
	for _, name := range names(t, pig) {
		if key := read(t, files.ReadCSV[row](filepath.Join(pig, name)))[0].Key; lo.FromPtr(key) != "" {
			Equal(t, lo.Must(url.PathUnescape(filepath.Dir(name))), *key)
		}
		Equal(t, strings.Count(name, "/"), 1)
	}
}

func TestThousandsOfPartitionsNeedFewFiles(t *testing.T) {
	keys := lo.Ternary(testing.Short(), 500, 5000)
	rows := lo.Times(3*keys, func(i int) person { return person{int64(i % keys), "name"} })
	for _, compression := range []string{"none", "gz"} {
		dir, fs := t.TempDir(), &HookFS{}
		p := values(pipeline.Slice(rows)).To(files.WriteTSV(dir, files.SplitBy("ID"), files.Compress(compression)))
		_, err := job.Run(t.Context(), p, job.OpenFiles(64), job.Memory(8<<20), OnFS(fs))
		OK(t, err)
		Equal(t, []any{len(names(t, dir)), len(read(t, files.ReadTSV[person](dir))), fs.PeakOpen() <= 64}, []any{keys, len(rows), true})
	}
}
