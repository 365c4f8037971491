package files_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
)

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
	e := everything{
		Plain: rapid.Make[plain]().Draw(t, "plain"),
		When:  time.UnixMicro(rapid.Int64Range(-62135596800e6, 253402300799e6).Draw(t, "time")).UTC(),
	}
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
		Equal(r, Read(t, files.ReadCSV[everything](Write(t, rows, files.WriteCSV, files.Header(), compress), files.Header())), rows)
		Equal(r, Read(t, files.ReadJSON[everything](Write(t, rows, files.WriteJSON, compress))), rows)
		Equal(r, Read(t, files.ReadParquet[everything](Write(t, rows, files.WriteParquet, compress))), rows)
	})
}

func TestRecordsReadBackInEveryFormat(t *testing.T) {
	schema := record.MustParse("a:bigint,b:string,c:double,d:boolean,e:datetime,f:decimal")
	rows := []record.Record{
		lo.Must(record.Of(schema, -7, "", 0.1, true, time.Unix(1, 5000).UTC(), decimal.RequireFromString("-1.50"))),
		record.New(schema), lo.Must(record.Of(schema, nil, "x", nil, false, nil, nil)),
	}
	columns := files.Schema(schema.String())
	Equal(t, Read(t, files.ReadTSV[record.Record](Write(t, rows, files.WriteTSV), columns)), rows)
	Equal(t, Read(t, files.ReadCSV[record.Record](Write(t, rows, files.WriteCSV), columns)), rows)
	Equal(t, Read(t, files.ReadJSON[record.Record](Write(t, rows, files.WriteJSON), columns)), rows)
	Equal(t, Read(t, files.ReadParquet[record.Record](Write(t, rows, files.WriteParquet), columns)), rows)
}

func TestParquetIsReadByRowGroupAndColumn(t *testing.T) {
	rows := lo.Times(200_000, func(i int) person { return person{int64(i), fmt.Sprintf("%080d", i)} })
	dir := Write(t, rows, files.WriteParquet, files.Compress("none"))
	var ids []struct{ ID int64 }
	result, err := job.Run(t.Context(), Values(files.ReadParquet[struct{ ID int64 }](dir)).To(pipeline.Into(&ids)).SplitSize(1))
	OK(t, err)
	if source := result.Stages[0]; len(ids) != len(rows) || ids[123_456].ID != 123_456 || source.Tasks < 4 || source.BytesIn > 2<<20 {
		t.Errorf("%d rows from %d tasks and %d bytes", len(ids), source.Tasks, source.BytesIn)
	}
	whole := DataFiles(t, dir)["part-00000.parquet"]
	for _, damaged := range []string{whole[:len(whole)/2], whole[:5000] + "damage" + whole[5006:], ""} {
		_, err := TryRead(t, files.ReadParquet[person](File(t, "bad.parquet", damaged)), 1<<20)
		Fails(t, err, "bad.parquet", "damaged")
	}
}

func TestAValueThatAFormatCannotHoldIsAnError(t *testing.T) {
	dir := t.TempDir()
	for want, err := range map[string]error{
		"holds the separator":     TryWrite(t, []person{{1, "a long\tname"}}, files.WriteTSV(dir)),
		"or a line break":         TryWrite(t, []string{"a\nb"}, files.WriteLines(dir)),
		"would read back as NULL": TryWrite(t, []*string{new(`\N`)}, files.WriteTSV(dir)),
		"JSON cannot hold":        TryWrite(t, []person{{1, "\xff"}}, files.WriteJSON(dir)),
		"in microseconds":         TryWrite(t, []time.Time{time.Unix(0, 1)}, files.WriteParquet(dir)),
		"does not fit DECIMAL":    TryWrite(t, []decimal.Decimal{decimal.New(1, -3)}, files.WriteParquet(dir, files.DecimalScale(2))),
		"not supported":           TryWrite(t, []string{"日本"}, files.WriteTSV(dir, files.Charset("windows-1252"))),
		`"rar" is not one of`:     TryWrite(t, []string{}, files.WriteTSV(dir, files.Compress("rar"))),
		"does not apply":          TryWrite(t, []string{}, files.WriteParquet(dir, files.Header())),
		"too long for a file":     TryWrite(t, []string{strings.Repeat("/", 90)}, files.WriteTSV(dir, files.SplitByIndex(0))),
	} {
		Fails(t, err, want)
	}
	Equal(t, Tree(t, dir), nil)
}

func TestFormulasCanBeKeptAsText(t *testing.T) {
	Equal(t, DataFiles(t, Write(t, []person{{-1, "=1+1"}}, files.WriteCSV, files.ForSpreadsheets()))["part-00000.csv"], "-1,'=1+1\n")
}
