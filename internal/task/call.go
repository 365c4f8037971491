package task

import (
	"fmt"
	"reflect"
	"time"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"
)

// Call describes an option with its arguments, for the Parameters by which a checkpoint tells one plan from another.
func Call(name string, arguments ...any) string {
	return fmt.Sprintf("%s %q", name, lo.Map(arguments, func(argument any, _ int) string {
		if zone, ok := argument.(*time.Location); ok && zone != nil {
			return offsetsOf(zone)
		} else if pointer := reflect.ValueOf(argument); pointer.Kind() == reflect.Pointer && !pointer.IsNil() && pointer.NumMethod() == 0 {
			argument = pointer.Elem()
		} else if pointer.Kind() == reflect.Slice {
			return fmt.Sprintf("%#v", argument)
		}
		return fmt.Sprint(argument)
	}))
}

// offsetsOf tells zones apart by their rules, since a name may be empty or shared.
func offsetsOf(zone *time.Location) string {
	const years = 200
	text, at := []byte(zone.String()), time.Date(1900, 1, 1, 0, 0, 0, 0, zone)
	for end := at.AddDate(years, 0, 0); at.Before(end); {
		text = at.AppendFormat(text, " 2006-01-02T15:04:05-07:00:00")
		_, next := at.ZoneBounds()
		if next.IsZero() {
			break
		}
		at = lo.Latest(next, at.Add(24*time.Hour)) // At the end of a leap year, the bound can lie before the time.
	}
	return fmt.Sprintf("%s %x", zone, xxh3.Hash(text))
}
