package console

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/mr2/mr2/internal/cli/statement"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/table"
)

// transfer is what an upload and a download share.
type transfer struct {
	flags   *flag.FlagSet
	dialect delimited.Dialect
	style   text.Style

	path      string
	table     table.Description
	partition table.Partition
}

func (c *Console) tunnel(ctx context.Context, s *statement.Tunnel) error {
	t := &transfer{
		flags:   flag.NewFlagSet("tunnel", flag.ContinueOnError),
		dialect: delimited.NewDialect(delimited.CSV),
		style:   text.Style{Zone: time.Local},
	}
	t.dialect.Syntax = delimited.Delimited
	t.flags.SetOutput(io.Discard)
	t.addFlags()
	if s.Upload {
		return c.upload(ctx, t, s.Arguments)
	}
	return c.download(ctx, t, s.Arguments)
}

// flag adds a flag under its short and its long name.
func (t *transfer) flag(names string, set func(string) error) {
	for name := range strings.FieldsSeq(names) {
		t.flags.Func(name, "", set)
	}
}

// boolFlag takes a value, as the original's do.
func (t *transfer) boolFlag(names string, value *bool) {
	t.flag(names, func(text string) (err error) {
		if *value, err = strconv.ParseBool(strings.ToLower(text)); err != nil {
			return errors.New("expected true or false")
		}
		return nil
	})
}

func (t *transfer) countFlag(names string, value *int64) {
	t.flag(names, func(text string) (err error) {
		if *value, err = strconv.ParseInt(text, 10, 64); err != nil || *value < 0 {
			return errors.New("expected a number")
		}
		return nil
	})
}

func (t *transfer) addFlags() {
	d := &t.dialect
	t.flag("fd field-delimiter", func(text string) error {
		d.Separator, d.FixedSeparator = unescape(text), true
		return nil
	})
	t.flag("rd record-delimiter", func(text string) error {
		d.Terminator = unescape(text)
		if text == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	t.flag("ni null-indicator", func(text string) error {
		d.Null = text
		return nil
	})
	t.flag("dfp date-format-pattern", t.setPattern)
	t.flag("tz time-zone", func(name string) (err error) {
		t.style.Zone, err = zoneNamed(name)
		return err
	})
	t.flag("c charset", func(name string) error {
		if strings.EqualFold(name, "ignore") { // A table holds UTF-8, so that is what the bytes must be.
			name = "utf-8"
		}
		return d.SetCharset(name)
	})
	t.boolFlag("h header", &d.Header)
	t.flag("cf csv-format", func(text string) error {
		isCSV, err := strconv.ParseBool(strings.ToLower(text))
		if isCSV {
			d.Syntax = delimited.CSV
		}
		return err
	})
	// These tune a transfer over the network, and change no result.
	t.countFlag("t threads bs block-size", new(int64))
	t.boolFlag("cp compress", new(bool))
}

// parse reads flags that may stand anywhere among the path and the table, whose place is 0 or 1.
func (t *transfer) parse(ctx context.Context, w *table.Warehouse, arguments []string, tablePlace int) (err error) {
	var plain []string
	for len(arguments) > 0 {
		if err := t.flags.Parse(arguments); err != nil {
			return err
		}
		if arguments = t.flags.Args(); len(arguments) > 0 {
			plain, arguments = append(plain, arguments[0]), arguments[1:]
		}
	}
	if len(plain) != 2 {
		return fmt.Errorf("found %q, expected tunnel upload PATH TABLE[/a=1,b=2] or tunnel download TABLE[/a=1,b=2] PATH", plain)
	}
	name, levels, _ := strings.Cut(plain[tablePlace], "/")
	if t.partition, err = parsePartition(levels); err != nil {
		return err
	}
	t.path = plain[1-tablePlace]
	t.table, err = w.Describe(ctx, withoutProject(name))
	return cmp.Or(err, t.dialect.Validate())
}

func withoutProject(name string) string { return name[strings.IndexByte(name, '.')+1:] }

// parsePartition reads a=1,b=2.
func parsePartition(levels string) (table.Partition, error) {
	partition := table.Partition{}
	for level := range strings.FieldsFuncSeq(levels, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(level, "=")
		name = strings.TrimSpace(name)
		if _, again := partition[name]; again || name == "" || value == "" || strings.Contains(value, "=") {
			return nil, fmt.Errorf("found the partition %q, expected one like a=1,b=2, with commas between its levels", levels)
		}
		partition[name] = value
	}
	return partition, nil
}

var escapes = regexp.MustCompile(`\\([tnr\\]|u[[:xdigit:]]{4})`)

func unescape(delimiter string) string {
	return escapes.ReplaceAllStringFunc(delimiter, func(escape string) string {
		r, _, _, _ := strconv.UnquoteChar(escape, 0)
		return string(r)
	})
}

// zoneNamed also takes an offset, as in GMT+8 or GMT-03:30.
func zoneNamed(name string) (*time.Location, error) {
	match := regexp.MustCompile(`^(?:GMT|UTC)?([+-])(\d\d?):?(\d\d)?$`).FindStringSubmatch(name)
	if match == nil {
		return time.LoadLocation(name)
	}
	offset, err := time.ParseDuration(match[1] + match[2] + "h0" + match[3] + "m")
	return time.FixedZone(name, int(offset.Seconds())), err
}

var patternToken = regexp.MustCompile(`'[^']*'|y+|M+|d+|H+|h+|m+|s+|S+|X+|E+|.`)

// setPattern takes a pattern of Java's SimpleDateFormat.
func (t *transfer) setPattern(pattern string) error {
	layouts := map[string]string{
		"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2", "HH": "15", "H": "15",
		"hh": "03", "h": "3", "mm": "04", "m": "4", "ss": "05", "s": "5", "a": "PM", "Z": "-0700", "XXX": "Z07:00", "EEE": "Mon",
		"'T'": "T", "'Z'": "Z",
		"SSS": "000",
	}
	if strings.Count(pattern, "SSS") > 1 {
		return errors.New("a date pattern may have SSS once")
	}
	rest, millis := strings.CutSuffix(pattern, "SSS")
	t.style.Millis, t.style.TimeLayout = millis, ""
	for _, token := range patternToken.FindAllString(rest, -1) {
		layout, known := layouts[token]
		literal := strings.Trim(token, "'")
		isPlain := !strings.ContainsFunc(literal, func(r rune) bool {
			return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_')
		})
		if !known && !isPlain || token == "SSS" && !strings.HasSuffix(t.style.TimeLayout, ".") {
			return fmt.Errorf("%s is not supported there in a date pattern", token)
		}
		t.style.TimeLayout += cmp.Or(layout, literal)
	}
	return nil
}
