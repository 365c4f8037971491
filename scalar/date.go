// Package scalar has the two values that ETL needs and Go lacks: a date and an exact decimal.
//
// Both are plain values, so rows that hold them allocate nothing. They can be keys, values and
// columns of every format.
package scalar

import (
	"database/sql/driver"
	"fmt"
	"time"
)

// Date is a day of the Gregorian calendar, with no time and no zone. It counts days from
// 1970-01-01, so dates compare with < and ==, and d+7 is a week later.
type Date int32

const secondsPerDay = 24 * 60 * 60

// NewDate returns a date. As in [time.Date], October 32 is November 1.
func NewDate(year int, month time.Month, day int) Date {
	return Date(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// DateOf returns the date of t in its own zone.
func DateOf(t time.Time) Date {
	_, offset := t.Zone()
	seconds := t.Unix() + int64(offset)
	return Date(seconds/secondsPerDay + seconds%secondsPerDay>>63) // It rounds down.
}

// ParseDate reads a date such as 2024-01-31.
func ParseDate(text string) (Date, error) {
	t, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return 0, fmt.Errorf("scalar: %.60q is not a date such as 2024-01-31", text)
	}
	return DateOf(t), nil
}

// Time returns the start of the day in UTC, for its year, weekday and so on.
func (d Date) Time() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

func (d Date) String() string {
	text, err := d.AppendText(make([]byte, 0, len(time.DateOnly)))
	if err != nil {
		return d.Time().Format(time.DateOnly)
	}
	return string(text)
}

// AppendText implements [encoding.TextAppender], for the years 0 to 9999.
func (d Date) AppendText(dst []byte) ([]byte, error) {
	year, month, day := d.Time().Date()
	if year < 0 || year > 9999 {
		return dst, fmt.Errorf("scalar: the year %d is outside the years 0 to 9999", year)
	}
	digit := func(n int) byte { return '0' + byte(n%10) }
	return append(dst, digit(year/1000), digit(year/100), digit(year/10), digit(year), '-', digit(int(month)/10), digit(int(month)), '-',
		digit(day/10), digit(day)), nil
}

// MarshalText implements [encoding.TextMarshaler].
func (d Date) MarshalText() ([]byte, error) { return d.AppendText(nil) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Date) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDate(string(text))
	return err
}

// Value implements [driver.Valuer]. It is text, which no zone can move.
func (d Date) Value() (driver.Value, error) { return d.String(), nil }

// Scan implements [database/sql.Scanner], for text and for a time at midnight.
func (d *Date) Scan(value any) error {
	switch value := value.(type) {
	case string:
		return d.UnmarshalText([]byte(value))
	case []byte:
		return d.UnmarshalText(value)
	case time.Time:
		if hour, minute, second := value.Clock(); hour+minute+second+value.Nanosecond() == 0 {
			*d = DateOf(value)
			return nil
		}
	}
	return fmt.Errorf("scalar: %v is not a date", value)
}
