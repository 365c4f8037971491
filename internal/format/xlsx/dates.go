package xlsx

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

// shows is what a cell's format makes of its number. Only that tells a date from any other.
type shows uint8

const (
	showsNumber shows = iota
	showsDate
	showsClock
	// showsElapsed is a clock that goes past 24 hours.
	showsElapsed
)

func (w *workbook) readStyles(name string) error {
	custom := map[int]shows{}
	return w.walk(name, func(p *part, list xml.StartElement) error {
		if list.Name.Local != "numFmts" && list.Name.Local != "cellXfs" {
			return nil
		}
		return p.children(func(element xml.StartElement) error {
			p.held = 0
			id, _ := strconv.Atoi(attribute(element, "numFmtId")) // Without one it is General.
			if element.Name.Local == "numFmt" {
				custom[id] = showsOf(attribute(element, "formatCode"))
			} else {
				w.formats = append(w.formats, lo.ValueOr(custom, id, builtIn(id)))
			}
			return cmp.Or(checkCount(len(custom)+len(w.formats)), p.skip())
		})
	})
}

// builtIn knows the formats of ECMA-376, 18.8.30, with those of East Asia.
func builtIn(id int) shows {
	switch {
	case id == 46:
		return showsElapsed
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return showsClock
	case id >= 14 && id <= 22, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return showsDate
	}
	return showsNumber
}

var (
	literal = regexp.MustCompile(`"[^"]*"|[\\_*].|general|am/pm`)
	bracket = regexp.MustCompile(`\[[^]]*]`)
	elapsed = regexp.MustCompile(`\[(h+|m+|s+)]`)
)

func showsOf(code string) shows {
	code = literal.ReplaceAllString(strings.ToLower(code), "")
	if elapsed.MatchString(code) {
		return showsElapsed
	}
	code = bracket.ReplaceAllString(code, "")
	switch {
	case strings.ContainsAny(code, "#?"):
		return showsNumber
	case strings.ContainsAny(code, "yd"):
		return showsDate
	case strings.ContainsAny(code, "hs"):
		return showsClock
	case strings.Contains(code, "m"):
		return showsDate
	}
	return showsNumber
}

const millisPerDay = 24 * 60 * 60 * 1000

// appendDate formats a number of days. A float holds them only to about a microsecond, and Excel keeps milliseconds.
func (w *workbook) appendDate(dst []byte, days float64) ([]byte, error) {
	const phantom = 60 // Excel has a 29 February 1900.
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	isDay := days >= 0 && days < 3e6
	switch {
	case w.is1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case days < 1 || math.Floor(days) == phantom:
		isDay = false
	case days < phantom:
		epoch = epoch.AddDate(0, 0, 1)
	}
	if !isDay {
		return dst, fmt.Errorf("the cell is formatted as a date, but %v is no day of the calendar", days)
	}
	millis := int64(math.Round(days * millisPerDay))
	layout := "2006-01-02T15:04:05.999"
	if millis%millisPerDay == 0 {
		layout = time.DateOnly
	}
	return time.UnixMilli(epoch.UnixMilli()+millis).UTC().AppendFormat(dst, layout), nil
}

// appendClock formats a number of days as hours, minutes and seconds.
func appendClock(dst []byte, days float64) ([]byte, error) {
	const maxDays = 100_000
	if math.Abs(days) > maxDays {
		return dst, fmt.Errorf("%v days are too long for a duration", days)
	} else if days < 0 {
		dst = append(dst, '-')
	}
	d := time.Duration(math.Round(math.Abs(days)*millisPerDay)) * time.Millisecond
	return time.Time{}.Add(d).AppendFormat(fmt.Appendf(dst, "%02d", d/time.Hour), ":04:05.999"), nil
}
