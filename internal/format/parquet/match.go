package parquet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// node rebuilds values of one type from the file's leaf columns below it.
type node struct {
	schema.Field
	// definition is the level from which the value is not NULL.
	definition int32
	leaves     []*leaf
	// children are a struct's fields, a list's element, or a map's key and value. A scalar has none.
	children []*node
	// repeated is the level of a list's or a map's elements.
	repeated *Column
	// defaults fill in a struct's fields that the file lacks.
	defaults []func(base schema.Ref) error
	// witnessed is set for a struct that has none of its fields from the file. Its one leaf is read only for its levels.
	witnessed *Column
}

// matchRow pairs the columns of a target with a file's.
func matchRow(target *dataset.Target, filler *dataset.Filler, root *Column, arena *schema.Arena) (*node, error) {
	fields := filler.Unfilled(target.Shape.Fields)
	if target.Shape.IsScalar && len(fields) == 1 && len(root.Children) == 1 {
		fields[0].Name = root.Children[0].Name
	}
	row := new(node)
	err := converter{filler.Style, arena}.matchFields(row, fields, root)
	for i, l := range row.leaves {
		l.place = i
	}
	return row, err
}

func (v converter) matchFields(parent *node, fields []schema.Field, group *Column) error {
	names := lo.Map(group.Children, func(c *Column, _ int) string { return c.Name })
	finder := text.NewFinder(names)
	for _, f := range fields {
		i, err := finder.Find(f)
		if err == nil && i >= 0 && group.Children[i].HasDefault {
			value, decoder := []byte(group.Children[i].Default), json.NewDecoder(new(text.Style), v.arena)
			parent.defaults = append(parent.defaults, func(base schema.Ref) error {
				return text.InColumn(f.Name, decoder.ParseField(value, f.Type, base.Add(f.Offset)))
			})
		} else if err == nil && i >= 0 && group.Children[i].IsAbsent {
			if !f.Type.AllowsNull() && !f.Optional {
				err = fmt.Errorf("the file is older than it: %w", text.ErrNull)
			}
		} else if err == nil && i >= 0 {
			err = v.match(parent, f, group.Children[i], false)
		} else if err == nil && !f.Optional {
			err = fmt.Errorf("it is not among the file's columns %q; files.FolderColumns reads one from k=v folders; %s",
				lo.Slice(names, 0, 100), text.MarkOptional)
		}
		if err != nil {
			return text.InColumn(f.Name, err)
		}
	}
	return nil
}

// byParts returns t as the group that an older file has in place of one value, if the column is that.
func byParts(t *schema.Type, column *Column) *schema.Type {
	isParts := func(parts *schema.Type) bool {
		return parts.Kind != schema.Struct ||
			slices.EqualFunc(parts.Fields, column.Children, func(f schema.Field, c *Column) bool { return f.Name == c.Name })
	}
	if column.Leaf < 0 && t.Parts != nil && (t.IsScalar() || isParts(t.Parts)) {
		return t.Parts
	} else if column.Leaf < 0 && t.Kind == schema.Nullable {
		t = new(*t)
		t.Elem = byParts(t.Elem, column)
	}
	return t
}

// match adds a child to parent. isElement says that column's repetition is the parent's.
func (v converter) match(parent *node, f schema.Field, column *Column, isElement bool) (err error) {
	f.Type = byParts(f.Type, column)
	n, t := &node{Field: f, definition: column.Definition}, f.Type.NonNull()
	bare := column.Repetition == format.Repeated && !isElement
	if bare { // An old writer's list, with no wrapper.
		n.repeated, n.definition = column, n.definition-1
	} else if t.Kind != schema.Struct {
		n.repeated = column.repeated()
	}
	switch {
	case (t.Kind == schema.Slice || t.Kind == schema.Array) && n.repeated != nil:
		element := column
		if !bare {
			element = column.element()
		}
		err = v.match(n, schema.Field{Type: t.Elem}, element, element == n.repeated)
	case t.Kind == schema.Map && n.repeated != nil && len(n.repeated.Children) == 2:
		entry := n.repeated.Children
		err = cmp.Or(v.match(n, schema.Field{Type: t.Key}, entry[0], false), v.match(n, schema.Field{Type: t.Elem}, entry[1], false))
	case t.Kind == schema.Struct && column.Leaf < 0 && !bare:
		err = v.matchFields(n, t.Fields, column)
		if n.leaves == nil && column.Witness != nil {
			n.witnessed, n.children, n.leaves = column, []*node{}, []*leaf{{Column: column.Witness, target: t}}
		}
	case column.Leaf >= 0 && !bare:
		if c := v.conversion(column, t); c.convert != nil {
			n.leaves = []*leaf{{Column: column, conversion: c, target: t}}
		}
	}
	if err == nil && n.leaves == nil {
		return fmt.Errorf("the file has %s, which does not convert to %s", strings.ToUpper(column.declared()), t)
	}
	parent.children, parent.leaves = append(parent.children, n), append(parent.leaves, n.leaves...)
	return err
}

// leafAt returns the scalar that lies at a field's place in the row, or nil.
func (n *node) leafAt(offset uintptr) *node {
	for _, child := range n.children {
		if child.children == nil && child.Offset == offset {
			return child
		} else if child.Type.Kind == schema.Struct && offset-child.Offset < child.Type.Size {
			return child.leafAt(offset - child.Offset)
		}
	}
	return nil
}
