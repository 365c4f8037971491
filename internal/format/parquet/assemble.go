package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

const cursorValues = 128

// cursor reads one leaf column of one row group.
type cursor struct {
	index  int
	pages  parquet.Pages
	page   parquet.Page
	reader parquet.ValueReader
	// values from next on are unread.
	values []parquet.Value
	next   int
}

// peek returns the next value, or nil at the end of the row group.
func (c *cursor) peek() (*parquet.Value, error) {
	for c.next == len(c.values) {
		if c.reader == nil {
			parquet.Release(c.page)
			var err error
			if c.page, err = c.pages.ReadPage(); err == io.EOF { //nolint:errorlint // A wrapped EOF is a cut-off file.
				return nil, nil
			} else if err != nil {
				return nil, &damage{err}
			}
			c.reader = c.page.Values()
		}
		n, err := c.reader.ReadValues(c.values[:cap(c.values)])
		if c.values, c.next = c.values[:n], 0; errors.Is(err, io.EOF) {
			c.reader = nil
		} else if err != nil {
			return nil, &damage{err}
		}
	}
	return &c.values[c.next], nil
}

func (c *cursor) require() (*parquet.Value, error) {
	v, err := c.peek()
	if v == nil && err == nil {
		err = &damage{io.ErrUnexpectedEOF}
	}
	return v, err
}

func (c *cursor) close() {
	if c.pages != nil {
		parquet.Release(c.page)
		_ = c.pages.Close() // It was only read.
	}
	*c = cursor{index: c.index, values: c.values[:0]}
}

// damage is a fault of the file rather than of one row.
type damage struct{ cause error }

func (d *damage) Error() string { return "the file is damaged or cut off: " + d.cause.Error() }
func (d *damage) Unwrap() error { return d.cause }

// node rebuilds values of one type from the file's leaf columns below it.
type node struct {
	schema.Field
	// definition is the level from which the value is not NULL.
	definition int
	cursors    []*cursor
	store      store
	// fast is set if a value needs no conversion.
	fast schema.Fast
	// children are a struct's fields, a list's element, or a map's key and value.
	children []*node
	// repeated is the level of a list's or a map's elements.
	repeated *parquet.Column
}

// assembler reads rows. It goes on to the end of a bad row, so that the next can be read.
type assembler struct {
	arena *schema.Arena
	root  *node
	bad   error
}

func newAssembler(file *parquet.File, fields []schema.Field, arena *schema.Arena) (*assembler, error) {
	a := &assembler{arena: arena, root: &node{}}
	return a, a.matchFields(a.root, fields, file.Root())
}

func (a *assembler) matchFields(parent *node, fields []schema.Field, group *parquet.Column) error {
	names := lo.Map(group.Columns(), func(c *parquet.Column, _ int) string { return c.Name() })
	for _, f := range fields {
		i, err := text.Match(f.Name, names)
		if err == nil && i < 0 {
			err = fmt.Errorf("it is not among the file's columns %q; files.FolderColumns reads one from k=v folders", names)
		} else if err == nil {
			err = a.match(parent, f, group.Columns()[i], false)
		}
		if err != nil {
			return text.InColumn(f.Name, err)
		}
	}
	return nil
}

// match adds a child to parent. isElement says that column's repetition is the parent's.
func (a *assembler) match(parent *node, f schema.Field, column *parquet.Column, isElement bool) (err error) {
	n, t := &node{Field: f, definition: column.MaxDefinitionLevel()}, f.Type.NonNull()
	inner := column.Columns()
	bare := column.Repeated() && !isElement
	if bare { // An old writer's list, with no wrapper.
		n.repeated, n.definition = column, n.definition-1
	} else if len(inner) == 1 && inner[0].Repeated() && t.Kind != schema.Struct {
		n.repeated = inner[0]
	}
	isList := t.Kind == schema.Slice || t.Kind == schema.Array
	switch {
	case isList && n.repeated != nil:
		if elements := n.repeated.Columns(); len(elements) == 1 && !bare && n.repeated.Name() != "array" {
			err = a.match(n, schema.Field{Type: t.Elem}, elements[0], false)
		} else {
			err = a.match(n, schema.Field{Type: t.Elem}, n.repeated, true)
		}
	case t.Kind == schema.Map && n.repeated != nil && len(n.repeated.Columns()) == 2:
		entry := n.repeated.Columns()
		err = errors.Join(a.match(n, schema.Field{Type: t.Key}, entry[0], false), a.match(n, schema.Field{Type: t.Elem}, entry[1], false))
	case t.Kind == schema.Struct && !column.Leaf() && !bare && len(t.Fields) > 0:
		err = a.matchFields(n, t.Fields, column)
	default:
		if column.Leaf() && !bare {
			n.store = storeFor(column.Type(), t, a.arena)
		}
		if n.store == nil {
			return fmt.Errorf("the file has %s, which does not convert to %s", column.Type(), t)
		}
		if kind := column.Type().Kind(); n.Type.Fast.IsText() && kind == parquet.ByteArray || isPlainInt64(column.Type()) && !n.Type.Fast.IsText() {
			n.fast = n.Type.Fast
		}
		n.cursors = []*cursor{{index: column.Index(), values: make([]parquet.Value, 0, cursorValues)}}
	}
	parent.children, parent.cursors = append(parent.children, n), append(parent.cursors, n.cursors...)
	return err
}

// readRow fills the row at base. It returns what is wrong with the row apart from a failure to read.
func (a *assembler) readRow(base schema.Ref) (bad, err error) {
	rest := a.readPlain(a.root.children, base)
	if len(rest) == 0 {
		return nil, nil
	}
	a.bad = nil
	err = guarded(func() error { return a.readFields(rest, base) })
	return a.bad, err
}

// readPlain reads fields while they are at hand and need no conversion, which cannot fail. It returns the rest.
func (a *assembler) readPlain(fields []*node, base schema.Ref) []*node {
	for i, field := range fields {
		c := field.cursors[0]
		if field.fast == schema.NotFast || c.next == len(c.values) || c.values[c.next].DefinitionLevel() < field.definition {
			return fields[i:]
		}
		switch v, r := &c.values[c.next], base.Add(field.Offset); field.fast {
		case schema.FastInt64:
			*schema.At[int64](r) = v.Int64()
		case schema.FastInt64Cell:
			schema.SetScalar(schema.At[schema.Cell](r), v.Int64())
		default:
			r.SetText(a.arena.String(v.ByteArray()))
		}
		c.next++
	}
	return nil
}

func (a *assembler) readFields(fields []*node, base schema.Ref) error {
	for ; len(fields) > 0; fields = a.readPlain(fields[1:], base) {
		child := fields[0]
		good := a.bad == nil
		if err := a.read(child, base.Add(child.Offset)); err != nil {
			return err
		}
		if good && a.bad != nil {
			a.bad = text.InColumn(child.Name, a.bad)
		}
	}
	return nil
}

func (a *assembler) note(bad error) {
	if a.bad == nil {
		a.bad = bad
	}
}

func (n *node) skip() error {
	for _, c := range n.cursors {
		if _, err := c.require(); err != nil {
			return err
		}
		c.next++
	}
	return nil
}

func (a *assembler) read(n *node, r schema.Ref) error {
	first := n.cursors[0]
	v, err := first.require()
	if err != nil {
		return err
	}
	if v.DefinitionLevel() < n.definition {
		if n.Type.AllowsNull() {
			n.Type.SetNull(r)
		} else {
			a.note(text.ErrNull)
		}
		return n.skip()
	}
	t, r := n.Type.Fill(r)
	switch {
	case n.store != nil:
		a.note(n.store(*v, r))
		first.next++
		return nil
	case n.repeated == nil:
		return a.readFields(a.readPlain(n.children, r), r)
	case t.Kind == schema.Map:
		t.Make(r, 0)
		entry := t.NewEntry()
		return n.each(v, func() error {
			defer t.Put(r, entry)
			return errors.Join(a.read(n.children[0], entry.Key), a.read(n.children[1], entry.Value))
		})
	}
	next, finish := t.Refill(r)
	err = n.each(v, func() error { return a.read(n.children[0], next()) })
	a.note(finish())
	return err
}

// each calls element for each of a list's or a map's elements, of which v begins the first.
func (n *node) each(v *parquet.Value, element func() error) (err error) {
	if v.DefinitionLevel() < n.repeated.MaxDefinitionLevel() {
		return n.skip()
	}
	for {
		if err = element(); err == nil {
			v, err = n.cursors[0].peek()
		}
		if err != nil || v == nil || v.RepetitionLevel() < n.repeated.MaxRepetitionLevel() {
			return err
		}
	}
}
