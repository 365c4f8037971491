package stream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

const maxKeyFields = 1000

// protocol says how records are written as lines.
type protocol struct {
	mapIn, mapOut, reduceIn, reduceOut string
	key                                record.Schema
	order                              []sortorder.Column
	partitionBy                        []string
	lenient, ignoreExit                bool
	style                              text.Style
}

var keyOption = regexp.MustCompile(`^\s*(\d{1,4})([nr]*)\s*$`)

func newProtocol(settings map[string]string) (p protocol, err error) {
	separator := func(side string) string {
		return cmp.Or(strings.ReplaceAll(settings["stream."+side+".field.separator"], `\t`, "\t"), "\t")
	}
	count := func(name string, usual, most int) int {
		n, bad := strconv.Atoi(cmp.Or(settings[name], strconv.Itoa(usual)))
		if bad != nil || n < 1 || n > most {
			err = errors.Join(err, fmt.Errorf("%s is %q, expected a number from 1 to %d", name, settings[name], most))
			return usual
		}
		return n
	}
	p = protocol{
		mapIn: separator("map.input"), mapOut: separator("map.output"), reduceIn: separator("reduce.input"),
		reduceOut:  separator("reduce.output"),
		lenient:    !strings.EqualFold(cmp.Or(settings["stream.bad.data.behavior"], "strict"), "strict"),
		ignoreExit: strings.EqualFold(settings["stream.non.zero.exit.is.failure"], "false"),
		style:      text.Style{TimeLayout: time.DateTime + ".999999999", Zone: time.Local},
	}
	flags := make([]string, count("stream.num.map.output.key.fields", 1, maxKeyFields))
	for option := range strings.FieldsFuncSeq(settings["stream.map.output.key.options"], func(r rune) bool { return r == ',' }) {
		match := append(keyOption.FindStringSubmatch(option), "", "")
		if field, _ := strconv.Atoi(match[1]); field >= 1 && field <= len(flags) {
			flags[field-1] += match[2]
		} else {
			err = errors.Join(err, fmt.Errorf("the key option %q is not a field from 1 to %d, with n or r after it", option, len(flags)))
		}
	}
	var names, columns []string
	for i, f := range flags {
		names = append(names, fmt.Sprint("field", i+1))
		columns, p.order = append(columns, names[i]+":string"), append(p.order, sortorder.Asc(names[i]))
		if strings.Contains(f, "n") {
			columns[i] = names[i] + ":bigint"
		}
		if strings.Contains(f, "r") {
			p.order[i] = sortorder.Desc(names[i])
		}
	}
	p.key = record.MustParse(strings.Join(columns, ","))
	p.partitionBy = names[:count("num.key.fields.for.partition", len(names), len(names))]
	return p, err
}

// lineCodec converts the fields of records, of any schema that it meets.
type lineCodec struct {
	*protocol
	shape  *schema.Shape
	arena  schema.Arena
	values *json.Decoder
}

func (s *lineCodec) field(r record.Record, i int) (*schema.Type, *schema.Cell) {
	if columns := opaque.Open(r.Schema()); s.shape == nil || s.shape.Schema != columns {
		s.shape = lo.Must(schema.NewShape(reflect.TypeFor[record.Record](), columns, ""))
	}
	return s.shape.Fields[i].Type, schema.Row(r).Cell(i)
}

// appendFields writes the first n fields. One that the command would take for two is an error.
func (s *lineCodec) appendFields(line []byte, r record.Record, n int, separator string) (_ []byte, err error) {
	for i := range n {
		if i > 0 {
			line = append(line, separator...)
		}
		start := len(line)
		if t, cell := s.field(r, i); !cell.IsNull() {
			line, err = json.AppendCell(&s.style, line, t, cell)
		}
		if field := line[start:]; err == nil &&
			(bytes.IndexByte(field, '\n') >= 0 || r.Len() > 1 && bytes.Contains(field, []byte(separator))) {
			err = fmt.Errorf("%s holds a line break or the separator, which a line for a command cannot", text.Quote(field))
		}
		if err != nil {
			return line, text.InColumn(r.At(i).Name(), err)
		}
	}
	return line, nil
}

// appendPair writes a reducer's line. Key fields that the mapper's line lacked are left out again.
func (s *lineCodec) appendPair(line []byte, key record.Record, value string) ([]byte, error) {
	n := key.Len()
	for n > 1 && value == "" && key.At(n-1).IsNull() {
		n--
	}
	line, err := s.appendFields(line, key, n, s.reduceIn)
	return append(append(append(line, s.reduceIn...), value...), '\n'), err
}

func (s *lineCodec) parseField(c stage.Task, r record.Record, i int, field []byte) error {
	t, cell := s.field(r, i)
	if len(field) == 0 && r.At(i).Type() != record.String {
		*cell = schema.Cell{}
		return nil
	}
	if s.values == nil {
		s.values = json.NewDecoder(&text.Style{Zone: s.style.Zone}, &s.arena)
	}
	err := s.values.ParseCell(field, t, cell)
	if err != nil && s.lenient {
		*cell = schema.Cell{}
		c.Counter("stream", "bad values").Add(1)
		return nil
	}
	return text.InColumn(r.At(i).Name(), err)
}

// emitter turns a command's line into a pair.
type emitter[K, V any] func(c *stage.Context[K, V], line []byte) error

func (j *streamJob) pairEmitter(separator string) emitter[record.Record, string] {
	s, key := &lineCodec{protocol: &j.protocol}, record.New(j.key)
	return func(c *stage.Context[record.Record, string], line []byte) error {
		more := true
		for i := range key.Len() {
			key.At(i).SetNull()
			if !more {
				continue
			}
			var field []byte
			field, line, more = bytes.Cut(line, []byte(separator))
			if err := s.parseField(c, key, i, field); err != nil {
				return err
			}
		}
		return c.Emit(key, s.arena.String(line))
	}
}

func (j *streamJob) rowEmitter(separator string) emitter[stage.None, record.Record] {
	s := &lineCodec{protocol: &j.protocol}
	return func(c *stage.Context[stage.None, record.Record], line []byte) error {
		row, fields := c.NewValue(), [][]byte{line}
		if !j.wholeLines {
			fields = bytes.Split(line, []byte(separator))
		}
		if len(fields) != row.Len() {
			return fmt.Errorf("found %d fields in %s, expected the %d of (%s)", len(fields), text.Quote(line), row.Len(), row.Schema())
		}
		for i, field := range fields {
			if err := s.parseField(c, row, i, field); err != nil {
				return err
			}
		}
		return c.Emit(stage.None{}, row)
	}
}
