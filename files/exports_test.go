package files_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

func TestSkippedAndRepeatedHoursAreCounted(t *testing.T) {
	for zone, c := range map[string]struct {
		text, want string
		counters   map[string]int64
	}{
		"America/New_York": {
			"2024-03-10 02:30\n2024-11-03 01:30:00\n2024-11-03 02:30:00\n", "07:30 05:30 07:30",
			map[string]int64{"skipped local times": 1, "repeated local times": 1},
		},
		"America/Santiago": {"2022-09-11\n", "04:00", map[string]int64{"skipped local times": 1}},
	} {
		var times []time.Time
		result, err := job.Run(t.Context(), Values(files.ReadTSV[time.Time](File(t, "in", c.text),
			files.TimeZone(lo.Must(time.LoadLocation(zone))))).To(pipeline.Into(&times)))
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
	_, err := TryRead(t, files.ReadTSV[row](path, files.ColumnLayout("At", "unixmilli")), 99)
	Fails(t, err, "column 4 (Usual)", "files.NumberLayout")
	rows := Read(t, files.ReadTSV[row](path, files.ColumnLayout("At", "unixmilli"), files.NumberLayout("1,234.5")))
	Equal(t, rows, []row{{scalar.NewDate(2024, 1, 31), time.UnixMilli(1706695200123), 1234.5, new(scalar.NewDecimal(12345, 1)), 1000}})
	Equal(t, OnlyFile(t, Write(t, rows, files.WriteTSV, files.NumberLayout("1 234,5"), files.TimeLayout("unixmilli"))),
		"31.01.2024\t1706695200123\t1.234,5\t1 234,50\t1 000\n")
}

func TestWholeDoublesAreIntegers(t *testing.T) {
	Equal(t, Read(t, files.ReadParquet[*int64](Write(t, []*float64{new(3.0), nil}, files.WriteParquet))), []*int64{new(int64(3)), nil})
	_, err := TryRead(t, files.ReadParquet[int64](Write(t, []float64{3, 3, 3, 3.5, 3, 3, 3, 3}, files.WriteParquet)), 99)
	Fails(t, err, "row 4", "3.5")
}
