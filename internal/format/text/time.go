package text

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

var isoLayouts = []string{
	time.RFC3339, time.DateTime, time.DateOnly, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07",
	"2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04", "2006-01-02T15:04", "2006-1-2",
	"2006/1/2", "2006/1/2 15:04:05", "2006/1/2 15:04", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006", "2 January 2006", "January 2, 2006",
	"2 Jan 2006 15:04:05", "2-Jan-2006 15:04:05", "Jan 2, 2006 15:04:05", "2006-01-02 15:04:05 MST",
	"2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 -0700 MST",
}

const day = 24 * time.Hour

// EpochUnit returns the unit of a layout such as "unixmilli", or 0 for any other.
func EpochUnit(layout string) time.Duration {
	switch layout {
	case "unix":
		return time.Second
	case "unixmilli":
		return time.Millisecond
	case "unixmicro":
		return time.Microsecond
	case "unixnano":
		return time.Nanosecond
	}
	return 0
}

// FromEpoch returns the time n units after 1970, in UTC.
func FromEpoch(n int64, unit time.Duration) time.Time {
	switch unit {
	case time.Millisecond:
		return time.UnixMilli(n).UTC()
	case time.Microsecond:
		return time.UnixMicro(n).UTC()
	case time.Nanosecond:
		return time.Unix(0, n).UTC()
	}
	return time.Unix(n, 0).UTC()
}

// ToEpoch reverses FromEpoch, and reports whether that is exact.
func ToEpoch(t time.Time, unit time.Duration) (n int64, exact bool) {
	n = t.Unix()
	switch unit {
	case time.Millisecond:
		n = t.UnixMilli()
	case time.Microsecond:
		n = t.UnixMicro()
	case time.Nanosecond:
		n = t.UnixNano()
	}
	return n, FromEpoch(n, unit).Equal(t)
}

// InZone returns the instant at which the zone's clocks show what wall shows in UTC. As in
// java.time, a time that they skipped moves later, and one that they repeated is the earlier.
func (s *Style) InZone(wall time.Time) time.Time {
	if s.Zone == nil || s.Zone == time.UTC {
		return wall
	}
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(s.Zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offset(wall.Add(-day)), offset(wall.Add(day))
	if before != after {
		if early, late := offset(wall.Add(-before)) == before, offset(wall.Add(-after)) == after; late && !early {
			before = after
		} else if early == late && s.OnShift != nil {
			s.OnShift(!early)
		}
	}
	return wall.Add(-before).In(s.Zone)
}

// Wall reverses InZone.
func (s *Style) Wall(t time.Time) time.Time {
	_, seconds := t.In(cmp.Or(s.Zone, time.UTC)).Zone()
	return t.UTC().Add(time.Duration(seconds) * time.Second)
}

// DateAt returns the day of a column whose logical type is Date. A time must be the start of one.
func (s *Style) DateAt(t *schema.Type, r schema.Ref) (scalar.Date, error) {
	if t.Kind != schema.Time {
		return *schema.At[scalar.Date](r), nil
	}
	for _, zone := range []*time.Location{s.Zone, r.Time().Location(), time.UTC} {
		if zone == nil {
			continue
		} else if at := r.Time().In(zone); scalar.DateOf(at) != scalar.DateOf(at.Add(-1)) {
			return scalar.DateOf(at), nil
		}
	}
	return 0, fmt.Errorf("%s has a time of day, which a date cannot hold", r.Time().Format(time.RFC3339Nano))
}

// parseCalendar stores a time or a date.
func (s *Style) parseCalendar(text string, t *schema.Type, r schema.Ref) (expected string) {
	parsed, zoned, expected := parseTime(text, cmp.Or(t.Layout, s.TimeLayout), s.Millis && t.Layout == "", s.Zone)
	if expected != "" && t.Logical == schema.Date && t.Layout == "" && s.TimeLayout != "" { // The file's layout may be meant for its times.
		if iso, err := scalar.ParseDate(text); err == nil {
			parsed, expected = iso.Time(), ""
		}
	}
	hour, minute, second := parsed.Clock()
	switch {
	case expected != "":
	case t.Logical == schema.Date && hour+minute+second+parsed.Nanosecond() != 0:
		return "a date with no time of day"
	case t.Kind != schema.Time:
		*schema.At[scalar.Date](r) = scalar.DateOf(parsed)
	case zoned:
		*r.Time() = parsed
	default:
		*r.Time() = s.InZone(parsed)
	}
	return expected
}

// parseTime returns a time that names no zone as if it were in UTC.
func parseTime(text, layout string, endsInMillis bool, zone *time.Location) (t time.Time, zoned bool, expected string) {
	if unit := EpochUnit(layout); unit != 0 {
		return parseEpoch(text, unit)
	}
	var millis uint64
	var err error
	cut := max(0, len(text)-3)
	if endsInMillis {
		if millis, err = strconv.ParseUint(text[cut:], 10, 10); err != nil {
			return t, false, "a time that ends in three digits of milliseconds"
		}
		text = text[:cut]
	}
	layouts := isoLayouts
	text = strings.Clone(text)
	if layout != "" { // A parsed zone keeps a piece of the text.
		layouts = []string{layout}
	}
	for _, layout := range layouts {
		hasOffset := strings.Contains(layout, "Z07") || strings.Contains(layout, "-07")
		in := time.UTC
		if zoned = hasOffset || strings.Contains(layout, "MST"); zoned {
			in = cmp.Or(zone, in)
		}
		if t, err = time.ParseInLocation(layout, text, in); err != nil {
			continue
		} else if endsInMillis && t.Nanosecond() != 0 { // Go takes a fraction after the seconds in any layout.
			return t, false, "a time with one fraction of a second"
		}
		// Go makes up a zone for a name that it does not know, and takes the clock for UTC's.
		name, offset := t.Zone()
		if zoned && !hasOffset && t.Location() != in && t.Location() != time.UTC {
			if !strings.HasPrefix(name, "GMT") {
				return t, false, fmt.Sprintf("an offset in place of %s, which the zone %s does not know; "+
					"files.TimeZone gives one that does", name, in)
			}
			t = t.Add(-time.Duration(offset) * time.Second)
		}
		return t.Add(time.Duration(millis) * time.Millisecond), zoned, ""
	}
	if strings.Contains(layout, "yy") {
		return t, false, "a time in the layout " + layout + ", but a layout is Go's, such as 2006-01-02"
	} else if layout != "" {
		return t, false, "a time in the layout " + layout
	}
	return t, false, "a date such as 2024-01-31 or 2024-01-31T09:30:00Z; any other spelling needs a time layout, " +
		"since day and month could be swapped"
}

func parseEpoch(text string, unit time.Duration) (t time.Time, zoned bool, expected string) {
	n, err := scalar.ParseDecimal(text)
	if err == nil {
		seconds := n.Mul(scalar.NewDecimal(int64(unit), 9))
		if _, fits := Fit(seconds, 11+9, 9); fits {
			_, whole := seconds.Round(0).Digits()
			_, nanos := seconds.Sub(seconds.Round(0)).Round(9).Digits()
			return time.Unix(int64(whole), int64(nanos)).UTC(), true, ""
		}
	}
	return t, false, fmt.Sprintf("a number of units of %s since 1970, within 3,000 years of it", unit)
}

func (s *Style) appendDate(dst []byte, t *schema.Type, r schema.Ref) ([]byte, error) {
	date, err := s.DateAt(t, r)
	if err != nil {
		return dst, err
	} else if t.Layout != "" || s.TimeLayout != "" && !strings.Contains(s.TimeLayout, "04") { // It has no minutes.
		return (&Style{TimeLayout: s.TimeLayout}).appendTime(dst, t, date.Time())
	}
	return date.AppendText(dst)
}

func (s *Style) appendTime(dst []byte, column *schema.Type, t time.Time) ([]byte, error) {
	layout := cmp.Or(column.Layout, s.TimeLayout)
	if s.Zone != nil || column.Local {
		t = t.In(cmp.Or(s.Zone, time.UTC))
	}
	unit := EpochUnit(layout)
	switch {
	case unit != 0:
		n, exact := ToEpoch(t, unit)
		if !exact {
			return dst, fmt.Errorf("%s does not fit the layout %s", t.Format(time.RFC3339Nano), layout)
		}
		return strconv.AppendInt(dst, n, 10), nil
	case s.Millis && column.Layout == "":
		return fmt.Appendf(t.AppendFormat(dst, layout), "%03d", t.Nanosecond()/1e6), nil
	case layout != "":
		return t.AppendFormat(dst, layout), nil
	case t.Year() < 0 || t.Year() > 9999:
		return dst, errors.New("a time is outside the years 0 to 9999")
	case column.Local:
		return t.AppendFormat(dst, "2006-01-02T15:04:05.999999999"), nil
	}
	if _, offset := t.Zone(); offset%60 != 0 { // RFC 3339 has no seconds in its offsets.
		return new(Style).appendTime(dst, column, t.UTC())
	}
	return t.AppendFormat(dst, time.RFC3339Nano), nil
}

var clock = regexp.MustCompile(`^(-?\d+):([0-5]\d)(?::([0-5]\d(?:\.\d{1,9})?))?$`)

func parseDuration(text string, d *time.Duration) (expected string) {
	nanos, err := strconv.ParseInt(wholePart(text), 10, 64)
	*d = time.Duration(nanos)
	if err != nil {
		*d, err = time.ParseDuration(clock.ReplaceAllString(text, "${1}h${2}m0${3}s"))
	}
	if err != nil {
		return "nanoseconds, or a duration such as 1h30m or 01:30:00"
	}
	return ""
}

// CheckTimeOfDay returns an error unless d lies within a day.
func CheckTimeOfDay(d time.Duration) error {
	if d < 0 || d > day {
		return fmt.Errorf("%s is not a time of day", d)
	}
	return nil
}

func appendTimeOfDay(dst []byte, d time.Duration) ([]byte, error) {
	return time.Time{}.Add(d).AppendFormat(fmt.Appendf(dst, "%02d", d/time.Hour), ":04:05.999999999"), CheckTimeOfDay(d)
}
