package ocf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/mr2/mr2/avro"
	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
)

const testdata = "../../../avro/testdata/"

type place struct{ City string }

type order struct {
	ID     int64
	Note   *string
	Day    scalar.Date
	At     time.Time
	Clock  time.Duration  `mr2:",time"`
	Amount scalar.Decimal `mr2:",decimal(9,2)"`
	Key    uuid.UUID
	State  string
	Home   place
	Stops  []place
	Scores map[string]float64
	Added  int32 `mr2:",optional"`
}

func sample(id int) order {
	at := time.Date(2024, 1, 31, 9, 30, 0, 0, time.UTC)
	return order{
		ID: int64(id), Day: scalar.DateOf(at), At: at, Clock: 570 * time.Minute, Amount: scalar.NewDecimal(-1999, 2), Key: uuid.UUID{15: 1},
		State: "paid", Home: place{"Oslo"}, Stops: []place{{"Lima"}}, Scores: map[string]float64{"a": 0.5},
	}
}

func collect[T any](t *testing.T, source pipeline.Source[T]) ([]T, error) {
	var rows []T
	_, err := job.Run(t.Context(), pipeline.From(source).To(pipeline.Into(&rows)))
	return rows, err
}

func TestFastavrosFilesInEachCodecAndWithAnAddedField(t *testing.T) {
	want := slices.Repeat([]order{sample(1)}, 7)
	want[0].Added = 7
	rows, err := collect(t, avro.Read[order](testdata+"*.avro"))
	OK(t, err)
	Equal(t, rows, want)

	out := t.TempDir()
	lo.Must(job.Run(t.Context(), pipeline.From(avro.Read[record.Record](testdata+"*.avro")).To(avro.Write(out))))
	rows, err = collect(t, avro.Read[order](out))
	OK(t, err)
	Equal(t, rows, want)

	_, err = collect(t, avro.Read[struct{ ID, Added int }](testdata+"old-null.avro"))
	Fails(t, err, "old-null.avro", "Added", "optional")
}

func TestAValueThatDoesNotFitIsABadRow(t *testing.T) {
	dir, bad := t.TempDir(), stage.NewOutput[files.BadRow]("bad")
	type wide struct{ N, M int }
	type narrow struct{ N, M int8 }
	lo.Must(job.Run(t.Context(), pipeline.From(pipeline.Slice([]wide{{1, 2}, {300, 3}, {4, 5}})).To(avro.Write(dir))))
	var rows []narrow
	var rejected []files.BadRow
	source := avro.Read[narrow](dir, files.Reject(bad, 1))
	lo.Must(job.Run(t.Context(), pipeline.From(source).To(pipeline.Into(&rows)).Output(bad, pipeline.Into(&rejected))))
	Equal(t, rows, []narrow{{1, 2}, {4, 5}})
	Equal(t, []any{rejected[0].Column, rejected[0].Reason}, []any{"N", "300 does not fit int8"})
}

func TestTheSameRowsGiveTheSameBytes(t *testing.T) {
	for _, want := range [][]order{nil, {sample(1), sample(2)}} {
		first, second, rows := t.TempDir(), t.TempDir(), pipeline.From(pipeline.Slice(want))
		lo.Must(job.Run(t.Context(), pipeline.Together(rows.To(avro.Write(first)), rows.To(avro.Write(second)))))
		Equal(t, Tree(t, first)["part-00000.avro"], Tree(t, second)["part-00000.avro"])
		got, err := collect(t, avro.Read[order](first))
		OK(t, err)
		Equal(t, got, want)
	}
}

func TestACutOffFileIsAnErrorThatNamesIt(t *testing.T) {
	whole := string(lo.Must(os.ReadFile(testdata + "old-snappy.avro")))
	headerEnd := strings.Index(whole, whole[len(whole)-16:]) + 16
	for cut := 0; cut < len(whole); cut += 7 {
		if cut != headerEnd { // That is a whole file with no rows.
			_, err := collect(t, avro.Read[order](File(t, "in.avro", whole[:cut])))
			Fails(t, err, "in.avro", "cut off")
		}
	}
}

func BenchmarkRead(b *testing.B) {
	type row struct {
		ID       int64
		Customer string
		Price    float64
		At       time.Time
		Amount   scalar.Decimal `mr2:",decimal(9,2)"`
		Tags     []string
	}
	rows := pipeline.From(pipeline.Slice(lo.Times(200_000, func(i int) row {
		n := int64(i)
		return row{n, fmt.Sprint("customer ", i%997), float64(i) / 4, time.Unix(n, 0), scalar.NewDecimal(n, 2), []string{"a"}}
	})))
	dir := b.TempDir()
	lo.Must(job.Run(b.Context(), pipeline.Together(rows.To(avro.Write(dir+"/avro")), rows.To(files.WriteJSON(dir+"/json")))))
	sources := map[string]pipeline.Source[row]{"avro": avro.Read[row](dir + "/avro"), "json": files.ReadJSON[row](dir + "/json")}
	for name, source := range sources {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				lo.Must(job.Run(b.Context(), pipeline.From(source).To(pipeline.Discard())))
			}
		})
	}
}

// FuzzContainer checks that any file gives rows, or an error that names it and is no panic.
func FuzzContainer(f *testing.F) {
	for _, path := range lo.Must(filepath.Glob(testdata + "*.avro")) {
		f.Add(lo.Must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		path := File(t, "in.avro", string(data))
		_, ofStructs := collect(t, avro.Read[order](path))
		_, ofRecords := collect(t, avro.Read[record.Record](path))
		for _, err := range lo.Compact([]error{ofStructs, ofRecords}) {
			if strings.Contains(err.Error(), "\ngoroutine ") || !strings.Contains(err.Error(), "in.avro") {
				t.Fatal(err)
			}
		}
	})
}
