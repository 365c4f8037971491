package schema

import (
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Member is a part of a struct as encoding/json sees it.
type Member struct {
	// Field's Offset counts from the end of Via.
	Field
	// Via lists the embedded pointers that lead to it.
	Via []Field
	// Tagged is set if a json tag gave its name.
	Tagged                      bool
	OmitEmpty, OmitZero, Quoted bool

	named bool
	depth int
}

// Start returns the offset in its struct of the member, or of the pointer that leads to it.
func (m *Member) Start() uintptr {
	if m.Via != nil {
		return m.Via[0].Offset
	}
	return m.Offset
}

// addMembers adds what JSON makes of a field, and returns the name that its json tag gives it.
func (t *Type) addMembers(f reflect.StructField, field Field, named bool) (alias string) {
	if f.Tag.Get("json") == "-" && !named {
		return ""
	}
	options := strings.Split(f.Tag.Get("json"), ",")
	if alias = options[0]; f.Tag.Get("json") == "-" || strings.ContainsAny(alias, "\\\"'`") {
		alias = ""
	}
	inner := field.Type
	if inner.IsPointer() {
		inner = inner.Elem
	}
	if f.Anonymous && !named && alias == "" && inner.Kind == Struct {
		for _, m := range inner.candidates {
			m.depth, m.Optional, m.Via = m.depth+1, m.Optional || field.Optional, slices.Clone(m.Via)
			switch {
			case field.Type.IsPointer():
				m.Via, m.Optional = slices.Insert(m.Via, 0, field), true
			case m.Via != nil:
				m.Via[0].Offset += f.Offset
			default:
				m.Offset += f.Offset
			}
			t.candidates = append(t.candidates, m)
		}
		return ""
	}
	m := Member{Field: field, Tagged: alias != "" && !named, named: named || alias != ""}
	m.Alias = alias
	if m.Tagged {
		m.Name, m.Alias = alias, ""
	}
	m.OmitEmpty, m.OmitZero = slices.Contains(options[1:], "omitempty"), slices.Contains(options[1:], "omitzero")
	m.Quoted = slices.Contains(options[1:], "string") && inner.Kind <= String && inner.Marshalers == 0 && inner.Logical != Date
	m.Optional = m.Optional || m.OmitEmpty || m.OmitZero
	t.candidates = append(t.candidates, m)
	return alias
}

// visible applies encoding/json's rule: of those with one name, the least deep wins, then one that
// a tag names, and after a tie none.
func visible(candidates []Member) []Member {
	rank := func(m Member) int {
		if m.named {
			return 2 * m.depth
		}
		return 2*m.depth + 1
	}
	namesakes := lo.GroupBy(candidates, func(m Member) string { return m.Name })
	return lo.Filter(candidates, func(m Member, _ int) bool {
		return lo.CountBy(namesakes[m.Name], func(other Member) bool { return rank(other) <= rank(m) }) == 1
	})
}

// StructOf returns the struct of some fields, which JSON knows by their own names.
func StructOf(goType reflect.Type, fields []Field) *Type {
	return &Type{
		Kind:    Struct,
		Go:      goType,
		Size:    goType.Size(),
		Fields:  fields,
		Members: lo.Map(fields, func(f Field, _ int) Member { return Member{Field: f} }),
	}
}
