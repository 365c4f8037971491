package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// shredder takes values of one type apart, into the file's leaf columns below it.
type shredder struct {
	schema.Field
	*Column
	// children are a struct's fields, a list's element, or a map's key and value. A scalar has put instead.
	children   []*shredder
	put        func(c *chunkWriter, r schema.Ref) error
	allowsNull bool
	// Its leaves are those from first and before end.
	first, end int
}

// layout is the schema of the files of one sink.
type layout struct {
	Options
	elements []format.SchemaElement
	leaves   []*Column
	paths    [][]string
}

func (l *layout) addGroup(
	parent *Column, path []string, fields []schema.Field, table []dataset.TableColumn,
) (children []*shredder, _ error) {
	if len(fields) == 0 {
		return nil, errors.New("there are no columns to write")
	}
	for i, f := range fields {
		child, err := l.add(parent, path, f, lo.NthOrEmpty(table, i))
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		children = append(children, child)
	}
	return children, nil
}

func (l *layout) add(parent *Column, path []string, f schema.Field, column dataset.TableColumn) (s *shredder, err error) {
	c, t := &Column{Name: f.Name, ID: column.ID, Leaf: -1}, f.Type.NonNull()
	if f.Type.AllowsNull() && !column.IsRequired {
		c.Repetition = format.Optional
	}
	c.descendFrom(parent)
	s, path = &shredder{Field: f, Column: c, allowsNull: f.Type.AllowsNull(), first: len(l.leaves)}, append(slices.Clip(path), f.Name)
	switch {
	case t.IsScalar():
		s.put = l.describe(c, t)
		c.Leaf, l.leaves, l.paths = len(l.leaves), append(l.leaves, c), append(l.paths, path)
		l.elements = append(l.elements, elementOf(c, 0))
	case t.Kind == schema.Struct:
		l.elements = append(l.elements, elementOf(c, len(t.Fields)))
		s.children, err = l.addGroup(c, path, t.Fields, column.Parts)
	case t.Kind == schema.Map && t.Key.AllowsNull():
		err = fmt.Errorf("the keys of %s could be NULL, which Parquet does not allow", t)
	default:
		level, fields := &Column{Name: "list", Repetition: format.Repeated}, []schema.Field{{Name: "element", Type: t.Elem}}
		c.Meaning = listMeaning
		if t.Kind == schema.Map {
			c.Meaning = mapMeaning
			level.Name = "key_value"
			fields = []schema.Field{{Name: "key", Type: t.Key}, {Name: "value", Type: t.Elem}}
		}
		level.descendFrom(c)
		l.elements = append(l.elements, elementOf(c, 1), elementOf(level, len(fields)))
		s.children, err = l.addGroup(level, append(path, level.Name), fields, column.Parts)
	}
	s.end = len(l.leaves)
	return s, err
}

func elementOf(c *Column, children int) format.SchemaElement {
	e := format.SchemaElement{Name: c.Name, FieldID: int32(c.ID), RepetitionType: thrift.New(c.Repetition)}
	if children > 0 {
		e.NumChildren = thrift.New(int32(children))
	} else {
		e.Type = thrift.New(c.Physical)
		if c.Length > 0 {
			e.TypeLength = thrift.New(int32(c.Length))
		}
	}
	sizes := schema.Stored{Bits: c.Bits, Unsigned: c.Unsigned, Unit: c.Unit}
	if a, ok := lo.Find(annotations(), func(a annotation) bool { return a.meaning == c.Meaning && a.stored == sizes }); ok {
		e.LogicalType.Value = a.logical
		e.ConvertedType = thrift.Null[deprecated.ConvertedType]{V: a.converted, Valid: a.converted != notConverted}
	}
	unit := format.TimeUnit{Value: map[time.Duration]format.TimeUnitValue{
		time.Millisecond: new(format.MilliSeconds), time.Microsecond: new(format.MicroSeconds), time.Nanosecond: new(format.NanoSeconds),
	}[c.Unit]}
	switch {
	case c.Bits > 0:
		e.LogicalType.Value = &format.IntType{BitWidth: int8(c.Bits), IsSigned: !c.Unsigned}
	case c.Meaning == decimalMeaning:
		e.Precision, e.Scale = thrift.New(int32(c.Precision)), thrift.New(int32(c.Scale))
		e.LogicalType.Value = &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case c.Meaning == timeMeaning:
		e.LogicalType.Value = &format.TimeType{IsAdjustedToUTC: !c.Local, Unit: unit}
	case c.Meaning == timestampMeaning:
		e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: !c.Local, Unit: unit}
	}
	return e
}

// shred adds the value at r. repeat is the level at which it starts a new element.
func (s *shredder) shred(chunks []chunkWriter, r schema.Ref, repeat int32) error {
	t := s.Type
	if s.allowsNull {
		if t.IsNull(r) {
			if s.Repetition == format.Required {
				return errors.New("found NULL, and the column is required")
			}
			s.addNulls(chunks, s.Definition-1, repeat)
			return nil
		}
		t, r, _ = t.Deref(r)
	}
	switch {
	case s.put != nil:
		chunks[s.first].addLevels(s.Definition, repeat)
		return s.put(&chunks[s.first], r)
	case t.Kind == schema.Struct:
		for _, child := range s.children {
			if err := child.shred(chunks, r.Add(child.Offset), repeat); err != nil {
				return text.InColumn(child.Field.Name, err)
			}
		}
		return nil
	}
	var entries []schema.Entry
	count := 0
	if t.Kind == schema.Map {
		entries = t.Entries(r)
		count = len(entries)
	} else {
		count = t.Len(r)
	}
	if count == 0 {
		s.addNulls(chunks, s.Definition, repeat)
	}
	for i := range count {
		var err error
		if entries == nil {
			err = s.children[0].shred(chunks, t.Index(r, i), repeat)
		} else {
			err = cmp.Or(s.children[0].shred(chunks, entries[i].Key, repeat), s.children[1].shred(chunks, entries[i].Value, repeat))
		}
		repeat = s.Repeat + 1
		if err != nil {
			return text.InElement(i, err)
		}
	}
	return nil
}

func (s *shredder) addNulls(chunks []chunkWriter, definition, repeat int32) {
	for i := s.first; i < s.end; i++ {
		chunks[i].addLevels(definition, repeat)
	}
}
