package dataset_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

type sale struct {
	Day    scalar.Date
	Shop   *string
	Amount float64
	Note   struct{ Serial uint64 }
}

// yearOfSales is sorted by day, and its first weeks have no shop.
func yearOfSales(perDay int) []sale {
	random := rand.New(rand.NewPCG(1, 2))
	return lo.Times(365*perDay, func(i int) (s sale) {
		s.Day, s.Amount, s.Note.Serial = scalar.NewDate(2023, 1, 1+i/perDay), float64(i/1000), random.Uint64()
		if i > 90*perDay {
			s.Shop = new(fmt.Sprint("shop ", i/perDay/100))
		}
		if i == 5 {
			s.Amount = math.NaN()
		}
		return s
	})
}

func TestAFilterKeepsWhatAFullScanWould(t *testing.T) {
	rows := yearOfSales(250)
	dir, day := Write(t, rows, files.WriteParquet), scalar.NewDate(2023, 6, 1)
	for _, c := range []struct {
		where []files.Option
		keep  func(sale) bool
	}{
		{[]files.Option{files.Where("day", ">=", "2023-06-01"), files.Where("Day", "<", day+3)}, func(s sale) bool {
			return s.Day >= day &&
				s.Day < day+3
		}},
		{[]files.Option{files.Where("Day", "=", day+200, day-100)}, func(s sale) bool { return s.Day == day+200 || s.Day == day-100 }},
		{[]files.Option{files.Where("Shop", "is null")}, func(s sale) bool { return s.Shop == nil }},
		{[]files.Option{files.Where("Shop", "!=", "shop 1")}, func(s sale) bool { return s.Shop != nil && *s.Shop != "shop 1" }},
		{[]files.Option{files.Where("Amount", ">", 89)}, func(s sale) bool { return s.Amount > 89 || math.IsNaN(s.Amount) }},
		{[]files.Option{files.Where("Note.Serial", ">", uint64(1<<64-1<<50))}, func(s sale) bool { return s.Note.Serial > 1<<64-1<<50 }},
	} {
		serials := func(rows []sale) []uint64 { return lo.Map(rows, func(s sale, _ int) uint64 { return s.Note.Serial }) }
		got := serials(Read(t, files.ReadParquet[sale](dir, c.where...)))
		want := serials(lo.Filter(rows, func(s sale, _ int) bool { return c.keep(s) }))
		Equal(t, []any{len(got), slices.Equal(got, want), len(want) > 0}, []any{len(want), true, true})
	}
	for want, where := range map[string]files.Option{
		`the operator "~"`: files.Where("Day", "~", 1), "does not take 2": files.Where("Day", "<", 1, 2),
		`found "soon"`:            files.Where("Day", "<", "soon"),
		"among the row's columns": files.Where("Other", "=", 1), `use the operator "is null"`: files.Where("Shop", "=", nil),
	} {
		_, err := TryRead(t, files.ReadParquet[sale](dir, where), 1<<20)
		Fails(t, err, want)
	}
}

func TestOneDayOfAYearReadsLittleAndSaysSo(t *testing.T) {
	var day []sale
	dir := t.TempDir()
	lo.Must(job.Run(t.Context(), Values(pipeline.Slice(yearOfSales(lo.Ternary(testing.Short(), 1500, 4000)))).To(files.WriteParquet(dir)).
		SplitSize(1<<30), Unsynced()))
	result, err := job.Run(t.Context(), Values(files.ReadParquet[sale](dir, files.Where("Day", "=", "2023-08-09"))).To(pipeline.Into(&day)))
	OK(t, err)
	if read, size := result.Stages[0].BytesIn, len(OnlyFile(t, dir)); len(day) == 0 || !testing.Short() && read > int64(size/50) {
		t.Errorf("%d rows took %d of %d bytes", len(day), read, size)
	}
	Fails(t, errors.New(result.Plan), "pruned by statistics: 0 of 1 row groups and, with pages, ")
}

func TestFoldersArePruned(t *testing.T) {
	dir := Folder(t, map[string]string{"day=2024-01-09/a": "unreadable", "day=2024-01-10/a": "1\ta\n2\tb\n"})
	var rows []person
	result, err := job.Run(t.Context(), Values(files.ReadTSV[person](dir, files.Where("day", ">", scalar.NewDate(2024, 1, 9)),
		files.Where("ID", "<=", 1))).To(pipeline.Into(&rows)))
	OK(t, err)
	Equal(t, []any{rows, result.Stages[0].RecordsOut, strings.Contains(result.Plan, "pruned by folders: 1 of 2 files")},
		[]any{[]person{{1, "a"}}, int64(1), true})
}
