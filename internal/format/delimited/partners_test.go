package delimited_test

import (
	"archive/zip"
	"bytes"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func collect[T any](t *testing.T, source pipeline.Source[T]) ([]T, error) {
	var rows []T
	_, err := job.Run(t.Context(), pipeline.From(source).To(pipeline.Into(&rows)), job.Workers(1))
	return rows, err
}

func must[T any](t *testing.T, source pipeline.Source[T]) []T {
	t.Helper()
	rows, err := collect(t, source)
	OK(t, err)
	return rows
}

func failure[T any](t *testing.T, source pipeline.Source[T]) error {
	_, err := collect(t, source)
	return err
}

// zipOf takes names and contents in turn.
func zipOf(t *testing.T, members ...string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for member := range slices.Chunk(members, 2) {
		lo.Must(io.WriteString(lo.Must(archive.CreateHeader(&zip.FileHeader{Name: member[0]})), member[1]))
	}
	OK(t, archive.Close())
	return packed.String()
}

type sale struct {
	Shop string
	N    int
}

func TestAFooterIsSkippedOnlyAtTheEnd(t *testing.T) {
	path := File(t, "in.csv", "shop,n\nTotal Oil,1\nb,2\n\"Total\",3\n\n-- end --\n")
	Equal(t, must(t, files.ReadCSV[sale](path, files.Header(), files.Footer("Total", "-- end"))), []sale{{"Total Oil", 1}, {"b", 2}})
	Fails(t, failure(t, files.ReadCSV[sale](path, files.Header())), "line 6", "files.Footer", `"-- end --"`)
	Fails(t, failure(t, files.ReadCSV[sale](File(t, "in.csv", "a,1\nTotal,15.20\n"))), "files.Footer", `"Total"`)
}

func TestMembersPicksFromAnArchive(t *testing.T) {
	path := File(t, "in.zip", zipOf(t, "day/a.CSV", "shop,n\na,1\n", "README", "Our sales.\n"))
	Fails(t, failure(t, files.ReadCSV[sale](path, files.Header())), "README", "files.Members", `"*.CSV"`)
	Equal(t, must(t, files.ReadCSV[sale](path, files.Header(), files.Members("*.csv"))), []sale{{"a", 1}})
	Fails(t, failure(t, files.ReadCSV[sale](path, files.Members("*.tsv"))), "in.zip", "none of its 2 members")
}

func TestWrappedJSONIsReadAndABrokenFirstLineIsNot(t *testing.T) {
	path := File(t, "in.json", "{\"Shop\": \"a\",\n \"N\": 1}\n{\"Shop\": \"b\",\n \"N\": 2}\n")
	Equal(t, must(t, files.ReadJSON[sale](path)), []sale{{"a", 1}, {"b", 2}})
	bad := stage.NewOutput[files.BadRow]("bad")
	var rows []sale
	source := files.ReadJSON[sale](File(t, "in.json", "{\"Shop\":\n{\"Shop\":\"b\",\"N\":2}\n"), files.Reject(bad, 1))
	lo.Must(job.Run(t.Context(), pipeline.From(source).To(pipeline.Into(&rows)).Output(bad, pipeline.Discard())))
	Equal(t, rows, []sale{{"b", 2}})
}

func TestARepeatedNameIsReadOnlyByRowsThatTellBothApart(t *testing.T) {
	type both struct{ N, N2 int }
	path := File(t, "in.csv", "shop,n,grade,n\na,1,x,2\n")
	Equal(t, must(t, files.ReadCSV[both](path, files.Header())), []both{{1, 2}})
	Fails(t, failure(t, files.ReadCSV[sale](path, files.Header())), `both "n" and "n"`)
}

func TestAdviceNamesTheMend(t *testing.T) {
	Fails(t, failure(t, files.ReadCSV[sale](File(t, "in.xlsx", zipOf(t, "[Content_Types].xml", "<Types/>")))), "excel.Read")
	Fails(t, failure(t, files.ReadCSV[sale](File(t, "in.csv", "a,n/a\nb,2\n"))), "pointer", "files.Null")
	Fails(t, failure(t, files.ReadCSV[sale](File(t, "in.csv", "a,1.5\n"), files.Header())), "leave out files.Header")
}

func TestAmountsAsBanksSpellThem(t *testing.T) {
	read := func(amount, layout string) pipeline.Source[float64] {
		return files.ReadTSV[float64](File(t, "in.tsv", amount), files.NumberLayout(layout))
	}
	for amount, layout := range map[string]string{
		"-2.340,50 €": "1.234,5 €", "-$2,340.50": "$1,234.5", "$-2,340.50": "$1,234.5", "($2,340.50)": "$1,234.5",
		"(2,340.50)": "1,234.5", "2.340,50-": "1.234,5", "\u22122.340,50\u00a0€": "1.234,5 €",
	} {
		Equal(t, must(t, read(amount, layout)), []float64{-2340.5})
	}
	for _, amount := range []string{"£5", "(-5)", "-5-", "1$2", "$", "12.-"} {
		Fails(t, failure(t, read(amount, "$1,234.5")), "line 1")
	}
	Fails(t, failure(t, read("5,00 €", "1.234,5")), "must show the currency")
	Equal(t, must(t, files.ReadTSV[int](File(t, "in.tsv", "\u22125"))), []int{-5})
	out := t.TempDir()
	lo.Must(job.Run(t.Context(), pipeline.From(pipeline.Slice([]float64{-2340.5})).To(files.WriteTSV(out, files.NumberLayout("$1,234.5")))))
	Equal(t, must(t, files.ReadLines(out)), []string{"-$2,340.5"})
}

func TestTimesAsSQLServerAndGoPrintThem(t *testing.T) {
	want := time.Date(2025, 4, 9, 8, 15, 0, 0, time.UTC)
	path := File(t, "in.tsv", "2025-04-09 10:15:00.0000000 +02:00\n2025-04-09 08:15:00 +0000 UTC\n2025-04-09 10:15:00 +0200 CEST\n")
	Equal(t, must(t, files.ReadTSV[time.Time](path)), []time.Time{want, want, want})
}

func TestAFooterIsAWholeWord(t *testing.T) {
	path := File(t, "sales.csv", "TotalCare,1\nTotal,1\n")
	Equal(t, must(t, files.ReadCSV[sale](path, files.Footer("Total"))), []sale{{"TotalCare", 1}})
}
