package parquet

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/testing/typegen"
	"github.com/mr2/mr2/scalar"
)

type flat struct {
	N                   int64
	Small               int32
	Day                 scalar.Date
	Share               float64
	Price               scalar.Decimal `mr2:",decimal(9,2)"`
	Flag, Name, Comment string
	// These together outgrow the room of the dictionaries.
	Codes struct{ A, B, C, D, E, F string }
}

type nested struct {
	flat
	Tags []string
}

func flatRow(r *rand.Rand, i int) (row flat) {
	row.N, row.Small, row.Day, row.Share = r.Int64(), r.Int32()-1<<30, scalar.Date(r.IntN(900)-300), float64(r.IntN(7))/2
	row.Price = scalar.NewDecimal(r.Int64N(2000)-1000, 2-r.IntN(300)/299)
	row.Flag, row.Name = "\x00\x00ab\x00cdef"[:r.IntN(9)], strings.Repeat("é", r.IntN(16))+fmt.Sprint(r.IntN(9))
	row.Comment = strings.Repeat("c", r.IntN(1+i/200)) + fmt.Sprint(i)
	code := fmt.Sprintf("%0150d", r.IntN(1+i/7))
	row.Codes = struct{ A, B, C, D, E, F string }{code, code, code, code, code, code}
	return row
}

// writeInBatches returns the file, or the bad row.
func writeInBatches[Row any](job *task.Job, rows []Row, size func() int) (_ []byte, bad int, _ error) {
	shape := lo.Must(schema.NewShape(reflect.TypeFor[Row](), nil, "value"))
	f := lo.Must(NewFormat(Options{}, dataset.Columns(new(schema.Shape), shape, func(s *schema.Shape) []schema.Field { return s.Fields })))
	var file bytes.Buffer
	err := InTask(job, f.Need, func(step *task.Step) error {
		e := f.NewEncoder(step)
		err := e.Begin(&file)
		for first, n := 0, 0; first < len(rows) && err == nil; first += n {
			var row int32
			n = min(size(), len(rows)-first)
			row, err = e.(dataset.BatchEncoder).WriteBatch(&batch.Batch{Values: batch.VectorOf(rows[first:]), Rows: batch.Range(0, n)})
			bad = first + int(row)
		}
		if err != nil {
			return err
		}
		return e.End()
	})
	return file.Bytes(), bad, err
}

func checkBatches[Row any](t *testing.T, r *rand.Rand, rows []Row) {
	job, path := NewJob(t, 128<<20), filepath.Join(t.TempDir(), "rows")
	byRows := write(t, job, path, "", valuesOf(rows))
	byBatches, _, err := writeInBatches(job, rows, func() int { return 1 + r.IntN(batch.Max) })
	OK(t, cmp.Or(err, os.WriteFile(path, byBatches, 0o666)))
	Equal(t, bytes.Equal(byBatches, byRows), true)
	for i, got := range lo.Must(typegen.Read(job, path, reflect.TypeFor[Row](), Reader{})) {
		if i%50 == 0 {
			Equal(t, fmt.Sprint(withScale(got.(Row))), fmt.Sprint(withScale(rows[i])))
		}
	}
}

func withScale[Row any](row Row) Row {
	price := reflect.ValueOf(&row).Elem().FieldByName("Price").Addr().Interface().(*scalar.Decimal)
	*price = price.Round(2)
	return row
}

func TestBatchesGiveTheBytesThatSingleRowsDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	checkBatches(t, r, lo.Times(45_000, func(i int) flat { return flatRow(r, i) }))
	checkBatches(t, r, lo.Times(9_000, func(i int) nested { return nested{flatRow(r, i), make([]string, i%3)} }))
}

func TestTheFirstBadRowOfABatchIsNamed(t *testing.T) {
	r, job := rand.New(rand.NewPCG(1, 2)), NewJob(t, 128<<20)
	for message, spoil := range map[string]func(row *flat){
		`"Flag": "\xff" is not valid UTF-8`:    func(row *flat) { row.Flag = "\xff" },
		`"Comment": "\xc3" is not valid UTF-8`: func(row *flat) { row.Comment = "\xc3" },
		`"Price"`:                              func(row *flat) { row.Price = scalar.NewDecimal(-1e9, 2) },
	} {
		rows := lo.Times(5000, func(i int) flat { return flatRow(r, i) })
		spoil(&rows[4900])
		rows[4901].Comment = strings.Repeat("c", 0xA9) // Its length would complete a character.
		rows[4902].Name, rows[4903].Price = "\xff", scalar.NewDecimal(1, 3)
		_, bad, err := writeInBatches(job, rows, func() int { return 500 })
		Fails(t, err, message)
		Equal(t, bad, 4900)
	}
}
