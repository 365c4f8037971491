package ocf

import (
	"cmp"
	"fmt"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// decode stores the next value. Its error makes a bad row, and damage is left in the input.
type decode func(r schema.Ref) error

// decoder compiles a file's types with a row's.
type decoder struct {
	input
	arena *schema.Arena
	style *text.Style
	// plain reads the values that have a type, to which no layout applies.
	plain     text.Style
	formatted []byte
	// depth is that of the field being compiled.
	depth int
	// grown is the memory of the elements of the current row, which allow must grant.
	grown int
	allow func(size int) error
}

func (d *decoder) compile(n *node, t *schema.Type) (decode, error) {
	switch {
	case n.kind == "union":
		return d.union(n, t, false)
	case n.kind == "null":
		return null(t, false), nil
	case t.Kind == schema.Nullable:
		inner, err := d.compile(n, t.Elem)
		return func(r schema.Ref) error { return inner(t.NewInner(r, d.arena)) }, err
	case n.kind == "record" && t.Kind == schema.Struct:
		return d.record(n.fields, t.Fields)
	case n.kind == "array" && (t.Kind == schema.Slice || t.Kind == schema.Array):
		return d.array(n, t)
	case n.kind == "map" && t.Kind == schema.Map && t.Key.IsScalar():
		return d.mapping(n, t)
	case n.elem != nil || n.kind == "record" || !t.IsScalar():
		return nil, mismatch(n, t)
	}
	return d.scalar(n, t)
}

func mismatch(n *node, t *schema.Type) error {
	return fmt.Errorf("the file has %s, which cannot be read as %s", n.declared(), t)
}

func null(t *schema.Type, isOptional bool) decode {
	if !isOptional && !t.AllowsNull() {
		return func(schema.Ref) error { return text.ErrNull }
	}
	return func(r schema.Ref) error {
		t.Clear(r)
		return nil
	}
}

// union makes bad rows of a branch that the type cannot hold, if it can hold another.
func (d *decoder) union(n *node, t *schema.Type, isOptional bool) (decode, error) {
	branches := make([]decode, len(n.branches))
	var fault error
	isAnyHeld := false
	for i, branch := range n.branches {
		if branch.kind == "null" {
			branches[i] = null(t, isOptional)
			continue
		}
		inner, err := d.compile(branch, t)
		if err != nil {
			fault, inner = err, func(schema.Ref) error { return err }
		}
		branches[i], isAnyHeld = inner, isAnyHeld || err == nil
	}
	if fault != nil && !isAnyHeld {
		return nil, fault
	}
	return func(r schema.Ref) error {
		if i := d.choice(len(branches)); i >= 0 {
			return branches[i](r)
		}
		return nil
	}, nil
}

type fieldDecoder struct {
	schema.Field
	// decode is nil for a field that is skipped.
	decode decode
}

func (d *decoder) record(have []field, wanted []schema.Field) (decode, error) {
	steps := make([]fieldDecoder, len(have))
	finder := text.NewFinder(lo.Map(have, func(f field, _ int) string { return f.name }))
	var absent []schema.Field
	for _, f := range wanted {
		i, err := finder.Find(f)
		switch {
		case err != nil:
		case i < 0 && (f.Optional || f.Type.AllowsNull() && d.depth > 0):
			absent = append(absent, f)
		case i < 0:
			err = fmt.Errorf("the file lacks it; %s", text.MarkOptional)
		case steps[i].decode != nil:
			err = fmt.Errorf("the file's %q also stands for %q", have[i].name, steps[i].Name)
		default:
			steps[i].Field = f
			steps[i].decode, err = d.field(have[i].node, f)
		}
		if err != nil {
			return nil, text.InColumn(f.Name, err)
		}
	}
	if len(absent) == len(wanted) && len(wanted) > 0 && d.depth == 0 {
		return nil, fmt.Errorf("the file has none of the rows' columns, but (%s)", declare(have))
	}
	return func(r schema.Ref) error {
		for i := range steps {
			if s := &steps[i]; s.decode == nil {
				d.skip(have[i].node)
			} else if err := s.decode(r.Add(s.Offset)); err != nil {
				return text.InColumn(s.Name, err)
			}
		}
		for i := range absent {
			absent[i].Type.Clear(r.Add(absent[i].Offset))
		}
		return nil
	}, nil
}

func (d *decoder) field(n *node, f schema.Field) (decode, error) {
	d.depth++
	defer func() { d.depth-- }()
	if n.kind == "union" {
		return d.union(n, f.Type, f.Optional)
	}
	return d.compile(n, f.Type)
}

func (d *decoder) array(n *node, t *schema.Type) (decode, error) {
	elem, err := d.compile(n.elem, t.Elem)
	return func(r schema.Ref) error {
		if t.Kind == schema.Slice {
			t.Make(r, 0, d.arena)
		}
		count := 0
		err := d.each(func(i int) error {
			count++
			if err := d.grow(t.Elem.Size); err != nil {
				return err
			}
			return text.InElement(i, elem(t.Element(r, i, d.arena)))
		})
		return cmp.Or(err, t.CheckLen(count))
	}, err
}

// grow asks the budget for a row whose elements take far more memory than they did bytes.
func (d *decoder) grow(size uintptr) error {
	const step = 256 << 10
	before := d.grown
	d.grown += int(size)
	if d.grown/step == before/step {
		return nil
	}
	if err := d.allow(d.grown); err != nil {
		d.rest, d.damage = nil, err
	}
	return d.damage
}

func (d *decoder) mapping(n *node, t *schema.Type) (decode, error) {
	elem, err := d.compile(n.elem, t.Elem)
	entry := t.NewEntry()
	return func(r schema.Ref) error {
		t.Make(r, 0, d.arena)
		return d.each(func(i int) error {
			key := d.bytes()
			if err := d.plain.Parse(key, t.Key, entry.Key, d.arena); err != nil {
				return err
			} else if err := cmp.Or(d.grow(t.Key.Size+t.Elem.Size), elem(entry.Value)); err != nil {
				return err
			}
			t.Put(r, entry)
			if t.Reflect(r).Len() == i {
				return fmt.Errorf("the key %s appears twice", text.Quote(key))
			}
			return nil
		})
	}, err
}
