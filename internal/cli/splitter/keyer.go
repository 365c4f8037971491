package splitter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// split is what the tasks of one run share.
type split struct {
	Options
	dialect delimited.Dialect

	mu     sync.Mutex
	header header
}

// header is the first that any task read. The others must equal it.
type header struct {
	file, line, written string
}

func (s *split) checkColumns() error {
	if len(s.By) == 0 {
		return errors.New("there is no column to split by")
	}
	if s.Header {
		return nil
	}
	_, err := s.findColumns(nil)
	return err
}

// findColumns returns the index of each key column. A name in the header wins over a number.
func (s *split) findColumns(names []string) (columns []int, _ error) {
	for _, column := range s.By {
		i, err := text.Match(column, names)
		if err != nil {
			return nil, err
		} else if i < 0 {
			i, err = strconv.Atoi(strings.TrimSpace(column))
		}
		switch {
		case err != nil && s.Header:
			return nil, fmt.Errorf("the header %q, from the first line, has no column %q%s",
				names, column, s.dialect.SeparatorHint([]byte(strings.Join(names, s.dialect.Separator)), len(names)))
		case err != nil || i < 0:
			return nil, fmt.Errorf("%q is not a column's number, counted from 0; a name needs --header", column)
		case slices.Contains(columns, i):
			return nil, fmt.Errorf("the rows are split by column %q twice", column)
		}
		columns = append(columns, i)
	}
	return columns, nil
}

// keyer emits each record under its key.
type keyer struct {
	*split
	// dialect is that of the task's file.
	dialect delimited.Dialect
	key     record.Record
	columns []int
	// width is the header's number of fields, or 0.
	width int
	kept  []byte
}

func (k *keyer) begin(c *stage.Context[record.Record, string]) (err error) {
	input := operator.StepOf(c).Task.Input
	line := input.Header
	k.dialect = k.split.dialect
	k.dialect.Separator = input.Separator
	var names []string
	k.key = c.NewKey()
	if k.Header {
		err = k.dialect.EachField([]byte(line), func(name, _ []byte) { names = append(names, string(name)) })
	}
	if err == nil {
		k.columns, err = k.findColumns(names)
	}
	k.width = len(names)
	if err != nil || !k.Header {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.header.file == "" {
		k.header = header{file: input.Name, line: line}
		k.header.written, err = k.cut(line, new(schema.Arena))
	} else if line != k.header.line {
		err = fmt.Errorf("the header %q differs from %q in %s", line, k.header.line, k.header.file)
	}
	return err
}

// cut sets the key and returns what is written of the line.
func (k *keyer) cut(line string, arena *schema.Arena) (string, error) {
	n, kept := 0, k.kept[:0]
	err := k.dialect.EachField(schema.ViewBytes(line), func(field, raw []byte) {
		if level := slices.Index(k.columns, n); level >= 0 {
			k.key.At(level).SetText(arena.String(field))
		} else if k.DropKeys {
			kept = append(append(kept, k.dialect.Separator...), raw...)
		}
		n++
	})
	hint := ""
	if n == 1 && k.Delimiter == "" {
		hint = k.dialect.SeparatorHint([]byte(line), n)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("column %d: %w", n, err)
	case hint != "":
		return "", fmt.Errorf("found one field in %s%s: give it with --delimiter", text.Quote([]byte(line)), hint)
	case k.width > 0 && n != k.width:
		return "", fmt.Errorf("found %d fields in %s, and the header, which must be the first line, has %d",
			n, text.Quote([]byte(line)), k.width)
	case n <= slices.Max(k.columns):
		return "", fmt.Errorf("%s has no column %d: they are 0 to %d", text.Quote([]byte(line)), slices.Max(k.columns), n-1)
	case !k.DropKeys:
		return line, nil
	}
	k.kept = kept
	return arena.String(kept[min(len(kept), len(k.dialect.Separator)):]), nil
}

func (k *keyer) Map(c *stage.Context[record.Record, string], _ int64, line string) (err error) {
	if k.columns == nil {
		err = k.begin(c)
	}
	if err == nil {
		line, err = k.cut(line, &operator.StepOf(c).Task.Arena)
	}
	if err != nil {
		return err
	}
	return c.Emit(k.key, line)
}
