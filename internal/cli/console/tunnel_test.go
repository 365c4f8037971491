package console

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/schema"
)

func FuzzTunnelValues(f *testing.F) {
	for _, seed := range []string{"yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyyMMddHHmmssSSS", "yyyy年M月d日", `\u0001\t`, "GMT-03:30", "a=1,b=2"} {
		f.Add(seed)
	}
	timeType := lo.Must(schema.NewShape(reflect.TypeFor[time.Time](), nil, "")).Fields[0].Type
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = zoneNamed("GMT" + strings.ReplaceAll(text, "/", ""))
		if partition, err := parsePartition(text); err == nil && len(partition) > strings.Count(text, "=") {
			t.Errorf("%q gave %v", text, partition)
		}
		if !strings.Contains(text, `\`) && unescape(text) != text {
			t.Errorf("%q became %q", text, unescape(text))
		}
		// What a pattern writes, it reads back as a time that it writes alike.
		transfer, moment, again := &transfer{}, time.Date(2024, 11, 28, 11, 45, 56, 789e6, time.UTC), time.Time{}
		if transfer.setPattern(text) != nil {
			return
		}
		written := lo.Must(transfer.style.Append(nil, timeType, schema.RefOf(&moment)))
		if transfer.style.Parse(written, timeType, schema.RefOf(&again), nil) == nil && !strings.Contains(text, "E") {
			if rewritten := lo.Must(transfer.style.Append(nil, timeType, schema.RefOf(&again))); !bytes.Equal(rewritten, written) {
				t.Errorf("%q wrote %q, and then %q", text, written, rewritten)
			}
		}
	})
}

func TestMillisecondsAreNeverCountedTwice(t *testing.T) {
	transfer, moment := &transfer{}, time.Time{}
	if transfer.setPattern("ss.SSS ss.SSS") == nil {
		t.Error("a pattern with two fractions was taken")
	}
	lo.Must0(transfer.setPattern("yyyyMMddHHmmssSSS"))
	timeType := lo.Must(schema.NewShape(reflect.TypeFor[time.Time](), nil, "")).Fields[0].Type
	if transfer.style.Parse([]byte("20240131093000.5789"), timeType, schema.RefOf(&moment), nil) == nil {
		t.Errorf("a time with two fractions was read as %v", moment)
	}
}

func TestAQuerysTimesAreMarkedWhereUTCIsNotLocal(t *testing.T) {
	local := time.Local
	t.Cleanup(func() { time.Local = local })
	instant := time.Date(2023, 12, 31, 15, 30, 0, 0, time.UTC)
	for offset, want := range map[int][]string{
		0: {"2023-12-31 15:30:00", "2023-12-31 15:30:00"},
		9: {"2024-01-01 00:30:00", "2023-12-31 15:30:00Z"},
	} {
		time.Local = time.FixedZone("", offset*3600)
		if got := []string{formatTime(instant, time.Local), formatTime(instant, time.UTC)}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
