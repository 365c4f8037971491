package ocf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// declared formats the type as a schema string does.
func (n *node) declared() string {
	meaning, unit := n.meaning()
	digits := map[time.Duration]string{time.Millisecond: "(3)", time.Nanosecond: "(9)"}[unit]
	switch meaning {
	case isDate:
		return "date"
	case isClock:
		return "time" + digits
	case isInstant:
		return "timestamp" + digits
	case isLocalTime:
		return "timestamp_ntz" + digits
	case isDecimal:
		return fmt.Sprintf("decimal(%d,%d)", n.precision, n.scale)
	case isUUID:
		return "uuid"
	}
	switch n.kind {
	case "array":
		return "array<" + n.elem.declared() + ">"
	case "map":
		return "map<string," + n.elem.declared() + ">"
	case "record":
		return "struct<" + declare(n.fields) + ">"
	case "union":
		types := lo.Uniq(lo.FilterMap(n.branches, func(b *node, _ int) (string, bool) { return b.declared(), b.kind != "null" }))
		if len(types) == 1 {
			return types[0]
		}
		return "string"
	case "long":
		return "bigint"
	case "bytes", "fixed":
		return "binary"
	case "enum", "null":
		return "string"
	}
	return n.kind
}

func declare(fields []field) string {
	return strings.Join(lo.Map(fields, func(f field, _ int) string { return schema.Declare(f.name, f.declared()) }), ",")
}

// DescribeAll returns every column that any of the files has and, with folders, their k=v folders as strings.
func DescribeAll(job *task.Job, inputs []dataset.File, folders bool) (*schema.Columns, error) {
	var all, levels []field
	for i := range inputs {
		h, err := headerOf(job, &inputs[i])
		if err != nil {
			return nil, err
		}
		if all, err = mergeFields(all, h.root.columns()); err != nil {
			return nil, fmt.Errorf("%s: %w: choose one with the option Schema", inputs[i].Path, err)
		}
		for _, level := range inputs[i].Input.Partition {
			levels = append(levels, field{level.Column, &node{kind: "string"}})
		}
	}
	if folders {
		all = lo.UniqBy(append(all, levels...), func(f field) string { return strings.ToLower(f.name) })
	}
	if len(all) == 0 {
		return nil, errors.New("there is no file to take the columns from: give the option Schema")
	}
	return schema.Parse(declare(all))
}

func mergeFields(known, more []field) (_ []field, err error) {
	if known == nil {
		return more, nil
	}
	known = slices.Clone(known)
	for _, f := range more {
		i := slices.IndexFunc(known, func(k field) bool { return strings.EqualFold(k.name, f.name) })
		if i < 0 {
			known = append(known, f)
		} else if known[i].node, err = merge(known[i].node, f.node); err != nil {
			return nil, text.InColumn(f.name, err)
		}
	}
	return known, nil
}

// merge returns the type that holds two, which may differ by the fields of any record within them.
func merge(a, b *node) (_ *node, err error) {
	a, b = a.nonNull(), b.nonNull()
	merged := *a
	switch {
	case a.kind == "record" && b.kind == "record":
		merged.fields, err = mergeFields(a.fields, b.fields)
	case a.kind == b.kind && a.elem != nil:
		merged.elem, err = merge(a.elem, b.elem)
	case a.declared() != b.declared():
		err = fmt.Errorf("it is %s, and %s in an earlier file", b.declared(), a.declared())
	}
	return &merged, err
}

func (n *node) nonNull() *node {
	if values := lo.Filter(n.branches, func(b *node, _ int) bool { return b.kind != "null" }); len(values) == 1 {
		return values[0]
	}
	return n
}
