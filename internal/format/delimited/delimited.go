package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// fields cuts a record at its separators.
type fields struct {
	*Dialect
	rest     []byte
	done     bool
	unquoted []byte
}

func (f *fields) next() (field []byte, quoted bool, err error) {
	if f.Syntax == CSV && len(f.rest) > 0 && f.rest[0] == '"' {
		field, err = f.nextQuoted()
		return field, true, err
	}
	var end int
	if len(f.Separator) == 1 {
		end = bytes.IndexByte(f.rest, f.Separator[0])
	} else {
		end = bytes.Index(f.rest, schema.ViewBytes(f.Separator))
	}
	if f.done = end < 0; f.done {
		return f.rest, false, nil
	}
	field, f.rest = f.rest[:end], f.rest[end+len(f.Separator):]
	return field, false, nil
}

func (f *fields) nextQuoted() ([]byte, error) {
	f.unquoted = f.unquoted[:0]
	for rest := f.rest[1:]; ; rest = rest[1:] {
		end := f.nextQuote(rest, true)
		if end < 0 {
			return nil, fmt.Errorf("the quote of %s is not closed%s", text.Quote(f.rest), f.backslashHint(f.rest))
		} else if rest[end] == '\\' {
			if f.unquoted, rest = append(f.unquoted, rest[:end]...), rest[end:]; len(rest) > 1 && (rest[1] == '"' || rest[1] == '\\') {
				rest = rest[1:]
			}
			f.unquoted = append(f.unquoted, rest[0])
			continue
		}
		if f.unquoted, rest = append(f.unquoted, rest[:end]...), rest[end+1:]; len(rest) > 0 && rest[0] == '"' {
			f.unquoted = append(f.unquoted, '"')
			continue
		}
		if f.done = len(rest) == 0; !f.done {
			if !bytes.HasPrefix(rest, schema.ViewBytes(f.Separator)) {
				return nil, fmt.Errorf("found %s after a closing quote, expected %q%s",
					text.Quote(rest), f.Separator, f.backslashHint(f.rest))
			}
			f.rest = rest[len(f.Separator):]
		}
		return f.unquoted, nil
	}
}

// EachField calls visit with each field of a record: its text, valid during the call, and how the record writes it.
func (d *Dialect) EachField(record []byte, visit func(text, raw []byte)) error {
	for f := (fields{Dialect: d, rest: record}); !f.done; {
		raw := f.rest
		field, _, err := f.next()
		if err != nil {
			return err
		} else if !f.done {
			raw = raw[:len(raw)-len(f.rest)-len(d.Separator)]
		}
		visit(field, raw)
	}
	return nil
}

// isBlank reports whether a record has nothing but spaces, separators and empty quotes.
func (d *Dialect) isBlank(record []byte) bool {
	if len(record) > 0 && record[0] > '"' && (d.Separator == "" || record[0] != d.Separator[0]) {
		return false
	}
	cutset := " \t" + d.Separator
	if d.Syntax == CSV {
		cutset += `"`
	}
	return len(bytes.Trim(record, cutset)) == 0 && (d.Syntax != CSV || !hasQuotedText(record))
}

// hasQuotedText reports whether quotes enclose anything but spaces, such as a separator or a doubled quote.
func hasQuotedText(record []byte) bool {
	parts := bytes.Split(record, []byte(`"`))
	for i := 1; i < len(parts); i++ {
		isInside := i%2 == 1
		if isInside && len(bytes.Trim(parts[i], " ")) > 0 || !isInside && len(parts[i]) == 0 && i < len(parts)-1 {
			return true
		}
	}
	return false
}

// delimitedParser fills rows from the fields of records.
type delimitedParser struct {
	fields
	// columns has one for each field. A field whose column has no type is not wanted.
	columns []schema.Field
	style   *text.Style
	arena   *schema.Arena
	values  *json.Decoder
	decoded bool
}

func (p *delimitedParser) parse(record []byte, base schema.Ref) error {
	suspect := p.decoded || !p.Binary && !utf8.Valid(record)
	p.rest, p.done = record, false
	for i := range p.columns {
		c := &p.columns[i]
		r := base.Add(c.Offset)
		if p.done {
			if !p.Ragged && c.Name != "" && (p.Header || !c.Optional || i == 0) {
				return p.wrongCount(record)
			} else if c.Type != nil {
				c.Type.Clear(r)
			}
			continue
		}
		field, quoted, err := p.next()
		switch {
		case err != nil || c.Type == nil:
		case suspect && c.Type.NonNull().Kind != schema.Bytes && checkEncoding(field, p.decoded) != nil:
			err = checkEncoding(field, p.decoded)
		default:
			err = p.store(field, quoted, c, r)
		}
		if err != nil {
			return p.explain(record, text.AtColumn(c.Name, i+1, err))
		}
	}
	for !p.done && !p.Ragged { // A closing separator adds nothing.
		if field, _, err := p.next(); err != nil || len(field) > 0 {
			return p.wrongCount(record)
		}
	}
	return nil
}

func (p *delimitedParser) store(field []byte, quoted bool, c *schema.Field, r schema.Ref) error {
	t := c.Type
	if (!quoted || p.QuotedNull) && string(field) == p.Null && t.AllowsNull() {
		t.Clear(r)
		return nil
	} else if t.Fast.IsText() {
		r.SetText(p.arena.String(field))
		return nil
	}
	if plain := t.NonNull(); plain.Logical == schema.Text && (quoted || t.Kind != schema.Nullable) && len(field) == 0 &&
		p.style.Parse(field, t, r, p.arena) == nil {
		return nil // That is how its zero value marshals itself.
	}
	if trimmed := bytes.TrimSpace(field); !t.IsString() && (len(trimmed) == 0 || string(trimmed) == p.Null) {
		if !t.AllowsNull() && !c.Optional {
			return fmt.Errorf("%s is no %s: %w", text.Quote(field), t, text.ErrNull)
		}
		t.Clear(r)
		return nil
	}
	return NullHint(p.values.ParseField(field, t, r), field, c)
}

// NullHint adds to an error, which may be nil, if its field is a usual word for NULL.
func NullHint(err error, field []byte, c *schema.Field) error {
	if err == nil {
		return nil
	}
	word := string(bytes.TrimSpace(field))
	if !slices.Contains([]string{"n/a", "#n/a", "na", "n.a.", "nan", "null", "nil", "none", "-", "--", "?", `\n`}, strings.ToLower(word)) {
		return err
	} else if !c.Type.AllowsNull() && !c.Optional {
		return fmt.Errorf("%w; if it stands for NULL, make the field a pointer and give the option files.Null that text", err)
	}
	return fmt.Errorf("%w; if it stands for NULL, give the option files.Null that text", err)
}

// checkEncoding finds bytes that are not UTF-8 or, in decoded text, that the decoder replaced.
func checkEncoding(field []byte, decoded bool) error {
	if decoded && bytes.ContainsRune(field, utf8.RuneError) {
		return fmt.Errorf("%s has bytes that are not in the file's character set", text.Quote(field))
	}
	if !utf8.Valid(field) {
		return fmt.Errorf(`%s is not UTF-8; name the file's character set, such as "windows-1252", or "binary" to keep the bytes`,
			text.Quote(field))
	}
	return nil
}

// explain prefers a wrong number of fields to the bad value that it caused.
func (p *delimitedParser) explain(record []byte, bad *text.ColumnError) error {
	if n, ok := p.count(record); ok && n != len(p.columns) && !p.Ragged {
		return p.wrongCount(record)
	}
	fields := strings.Split(strings.ReplaceAll(string(record), `"`, ""), p.Separator)
	if i, _ := text.Match(bad.Column, fields); i >= 0 && !p.Header && !errors.Is(bad, text.ErrNull) {
		return fmt.Errorf("%w; is this line a header?", bad)
	}
	return bad
}

func (p *delimitedParser) count(record []byte) (n int, ok bool) {
	for p.rest, p.done = record, false; !p.done; n++ {
		if _, _, err := p.next(); err != nil {
			return 0, false
		}
	}
	return n, true
}

func (p *delimitedParser) wrongCount(record []byte) error {
	n, ok := p.count(record)
	if !ok {
		return fmt.Errorf("found more than the %d fields expected in %s", len(p.columns), text.Quote(record))
	}
	missing := ""
	if n < len(p.columns) {
		missing = fmt.Sprintf(", so column %d (%s) is missing", n+1, p.columns[n].Name)
	}
	return fmt.Errorf("found %d fields in %s, expected %d%s%s", n, text.Quote(record), len(p.columns), missing, p.SeparatorHint(record, n))
}
