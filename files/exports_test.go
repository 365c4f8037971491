package files_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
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
		{gzipped("id,name\n1,a\n2,say \"hi\"\n"), `it is gzip data, which its name does not say: rename it, or give the option files.Decompress("gzip")`, files.Decompress("gzip")},
	} {
		path := File(t, "in.csv", c.text)
		if _, err := tryRead(t, files.ReadCSV[person](path, files.Header()), 1<<20); c.refusal != "" {
			Fails(t, err, c.refusal)
		}
		got, err := tryRead(t, files.ReadCSV[person](path, files.Header(), c.option), 7)
		Equal(t, []any{got, err}, []any{want, nil})
	}
	_, err := tryRead(t, files.ReadCSV[person](File(t, "in.csv", "id,name\n1,a,b\n"), files.Header()), 99)
	Fails(t, err, "line 2", "found 3 fields")
}

func TestOtherCompressionAndArchives(t *testing.T) {
	var zipped, tarred bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for _, member := range [][2]string{{"in/", ""}, {"in/1.csv", "id;name\n1;a\n"}, {"__MACOSX/in/._1.csv", "\x00"}, {"in/2.csv.gz", gzipped("name,id\nb,2\nc,x\n")}} {
		lo.Must(lo.Must(archive.Create(member[0])).Write([]byte(member[1])))
	}
	OK(t, archive.Close())
	_, err := tryRead(t, files.ReadCSV[person](File(t, "in.ZIP", zipped.String()), files.Header()), 9)
	Fails(t, err, "in.ZIP/in/2.csv.gz, line 3", `"x"`)
	Equal(t, read(t, files.ReadLines(File(t, "in.zip", zipped.String()), files.SkipLines(1))), []string{"1;a", "b,2", "c,x"})
	for _, name := range []string{"xz", "lz4"} {
		packed := only(t, write(t, []string{"a", "b"}, files.WriteLines, files.Compress(name)))
		Equal(t, read(t, files.ReadLines(File(t, "in.txt."+strings.ToUpper(name), packed))), []string{"a", "b"})
		_, err := tryRead(t, files.ReadLines(File(t, "in."+name, packed[:len(packed)-6])), 9)
		Fails(t, err, "cut off")
	}
	OK(t, tar.NewWriter(&tarred).WriteHeader(&tar.Header{Name: "a"}))
	for name, content := range map[string]string{"in.tar": tarred.String(), "in.TGZ": gzipped(tarred.String()), "in.gz": gzipped(tarred.String())} {
		_, err := tryRead(t, files.ReadLines(File(t, name, content)), 9)
		Fails(t, err, name, "tar archive")
	}
}

func TestSkippedAndRepeatedHoursAreCounted(t *testing.T) {
	for zone, c := range map[string]struct {
		text, want string
		counters   map[string]int64
	}{
		"America/New_York": {"2024-03-10 02:30\n2024-11-03 01:30:00\n2024-11-03 02:30:00\n", "07:30 05:30 07:30", map[string]int64{"skipped local times": 1, "repeated local times": 1}},
		"America/Santiago": {"2022-09-11\n", "04:00", map[string]int64{"skipped local times": 1}},
	} {
		var times []time.Time
		result, err := job.Run(t.Context(), values(files.ReadTSV[time.Time](File(t, "in", c.text), files.TimeZone(lo.Must(time.LoadLocation(zone))))).To(pipeline.Into(&times)))
		OK(t, err)
		Equal(t, strings.Join(lo.Map(times, func(at time.Time, _ int) string { return at.UTC().Format("15:04") }), " "), c.want)
		Equal(t, result.Counters["files"], c.counters)
	}
}

func TestEachColumnMayHaveItsLayout(t *testing.T) {
	type row struct {
		Day    scalar.Date `mr2:",layout=02.01.2006"`
		At     time.Time
		German float64 `mr2:",layout=1.234,5"`
		Usual  *scalar.Decimal
		Count  int64
	}
	path := File(t, "in", "31.01.2024\t1706695200123\t1.234,50\t1,234.50\t1,000\n")
	_, err := tryRead(t, files.ReadTSV[row](path, files.ColumnLayout("At", "unixmilli")), 99)
	Fails(t, err, "column 4 (Usual)", "files.NumberLayout")
	rows := read(t, files.ReadTSV[row](path, files.ColumnLayout("At", "unixmilli"), files.NumberLayout("1,234.5")))
	Equal(t, rows, []row{{scalar.NewDate(2024, 1, 31), time.UnixMilli(1706695200123), 1234.5, new(scalar.NewDecimal(12345, 1)), 1000}})
	Equal(t, only(t, write(t, rows, files.WriteTSV, files.NumberLayout("1 234,5"), files.TimeLayout("unixmilli"))), "31.01.2024\t1706695200123\t1.234,5\t1 234,50\t1 000\n")
}

func TestAColumnThatWasAddedLater(t *testing.T) {
	type later struct {
		ID     int64
		Name   string
		Coupon *string
	}
	want := []later{{1, "a", nil}, {2, "b", new("c")}}
	for _, c := range []struct {
		sink   format
		source func(string, ...files.Option) pipeline.Source[later]
		header files.Option
	}{{files.WriteParquet, files.ReadParquet[later], files.Option{}}, {files.WriteCSV, files.ReadCSV[later], files.Header()}} {
		dir := write(t, []person{{1, "a"}}, c.sink, c.header)
		OK(t, tryWrite(t, want[1:], c.sink(dir, c.header, files.Append())))
		_, err := tryRead(t, c.source(dir, c.header), 99)
		Fails(t, err, "Coupon", "files.Optional")
		Equal(t, read(t, c.source(dir, c.header, files.Optional("coupon"))), want)
		before := Tree(t, dir)
		Fails(t, tryWrite(t, []struct{ Coupon int }{{1}}, c.sink(dir, c.header, files.Append())), `"coupon" holds a text, and the job writes a number`)
		Fails(t, tryWrite(t, want, files.WriteJSON(dir, files.Append())), "the job writes .jsonl")
		Equal(t, Tree(t, dir), before)
	}
}

func TestAnAppendIsCheckedAgainstFilesThatTheMarkerDoesNotDescribe(t *testing.T) {
	dir := write(t, []person{{1, "a"}}, files.WriteParquet, files.SplitBy("Name"))
	OK(t, os.WriteFile(filepath.Join(dir, "_SUCCESS"), []byte("mr2 output 1\n"), 0o666))
	Fails(t, tryWrite(t, []person{{}}, files.WriteCSV(dir, files.Append())), "it holds .parquet files")
	Fails(t, tryWrite(t, []struct{ ID string }{{}}, files.WriteParquet(dir, files.Append())), `"id" holds a number`)
	OK(t, tryWrite(t, []struct{ ID, More int8 }{{2, 3}}, files.WriteParquet(dir, files.Append(), files.SplitBy("More"))))
	_, err := tryRead(t, files.ReadParquet[record.Record](dir), 99)
	Fails(t, err, `"ID" is tinyint in`, "the option Schema")
}

func TestWholeDoublesAreIntegers(t *testing.T) {
	Equal(t, read(t, files.ReadParquet[*int64](write(t, []*float64{new(3.0), nil}, files.WriteParquet))), []*int64{new(int64(3)), nil})
	_, err := tryRead(t, files.ReadParquet[int64](write(t, []float64{3, 3, 3, 3.5, 3, 3, 3, 3}, files.WriteParquet)), 99)
	Fails(t, err, "row 4", "3.5")
}

func TestFoldersOfOtherPrograms(t *testing.T) {
	type row struct {
		Key *string `mr2:"_key"`
		N   int
	}
	rows := []row{{nil, 1}, {new("NULL"), 2}}
	Equal(t, read(t, files.ReadTSV[row](Folder(t, map[string]string{"_key=NULL/a": "1", "_key=%4EULL/a": "2", "_temporary/a": "x"}), files.FolderColumns())), []row{rows[1], rows[0]})
	hive := []files.Option{files.SplitBy("_key"), files.HiveLayout()}
	Equal(t, names(t, write(t, rows[1:], files.WriteTSV, hive...)), []string{"_key=%4EULL/part-00000.tsv"})
	Equal(t, names(t, write(t, []row{{new(""), 1}}, files.WriteTSV, append(hive, files.EmptyAsNull())...)), []string{"_key=__HIVE_DEFAULT_PARTITION__/part-00000.tsv"})
	escaped := Folder(t, map[string]string{"%5Fkey=a/part-00000.tsv": "1\n", "_SUCCESS": "mr2 output 1\n"})
	OK(t, tryWrite(t, []row{{new("a"), 2}}, files.WriteTSV(escaped, append(hive, files.OverwritePartitions())...)))
	Equal(t, dataFiles(t, escaped), map[string]string{"%5Fkey=a/part-00000.tsv": "2\n"})
}

func TestTheParquetProjectsOwnFiles(t *testing.T) {
	const dir, lz4Rows = "../../shared/parquet/", "[(1593604800, [97 98 99], 42) (1593604800, [100 101 102], 7.7) (1593604801, [97 98 99], 42.125) (1593604801, [100 101 102], 7.7)]"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("it needs files of apache/parquet-testing in", dir)
	}
	for name, want := range map[string]string{
		"float16_nonzeros_and_nans": "[(NULL) (1) (-2) (NaN) (0) (-1) (-0) (2)]", "float16_zeros_and_nans": "[(NULL) (0) (NaN)]",
		"hadoop_lz4_compressed": lz4Rows, "non_hadoop_lz4_compressed": lz4Rows,
		"datapage_v2_empty_datapage.snappy": "[(NULL)]", "column_chunk_key_value_metadata": "[]", "null_list": "[([])]",
	} {
		Equal(t, fmt.Sprint(read(t, files.ReadParquet[record.Record](dir+name+".parquet"))), want)
	}
	untrueIndex := files.ReadParquet[record.Record](dir+"datapage_v1-uncompressed-checksum.parquet", files.Where("a", ">", 0))
	Equal(t, len(read(t, untrueIndex)), 2560)
}

// counting emits what it has seen of its one input.
type counting struct {
	name string
	rows int
}

func (m *counting) Setup(c *stage.Context[int, string]) error {
	m.name = filepath.Base(c.Input().Name())
	return nil
}

func (m *counting) Map(*stage.Context[int, string], int64, int) error {
	m.rows++
	return nil
}

func (m *counting) Cleanup(c *stage.Context[int, string]) error {
	return c.Emit(c.TaskIndex(), fmt.Sprint(m.name, " ", m.rows))
}

func TestManySmallFilesShareTasksAndKeepTheirOwnMappers(t *testing.T) {
	const n = 10_001
	dir, rows := t.TempDir(), only(t, write(t, []int{1, 2, 3}, files.WriteParquet))
	first := File(t, "first", rows)
	for i := range n {
		OK(t, os.Link(first, filepath.Join(dir, fmt.Sprintf("%05d", i))))
	}
	seen := pipeline.AddMapper(pipeline.From(files.ReadParquet[int](dir, files.Where("value", ">", 1))), func() stage.Mapper[int64, int, int, string] { return new(counting) })
	var got []pipeline.Pair[int, string]
	result, err := job.Run(t.Context(), seen.AddReducer(stage.NewIdentityReducer).To(pipeline.Into(&got)))
	OK(t, err)
	Equal(t, slices.Equal(got, lo.Times(n, func(i int) pipeline.Pair[int, string] {
		return pipeline.Pair[int, string]{Key: i, Value: fmt.Sprintf("%05d 2", i)}
	})), true)
	Equal(t, result.Stages[0].Tasks, 21)
}
