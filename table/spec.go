package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Partition gives values to partition columns, by their names.
type Partition map[string]string

// String returns the partition as in a=1/b=2, with its columns in alphabetical order.
func (p Partition) String() string {
	return strings.Join(lo.Map(slices.Sorted(maps.Keys(p)), func(name string, _ int) string { return name + "=" + p[name] }), "/")
}

// Spec is an input or an output as a command line writes it.
type Spec struct {
	Table     string
	Partition Partition
	Label     string
}

// ParseSpec reads t, t|a=1/b=1, t|a=1/b=1|label or t||label. Nothing is trimmed or
// unquoted. A project before the table, as in p.t, is dropped: a warehouse is one project.
func ParseSpec(text string) (Spec, error) {
	parts := strings.Split(text, "|")
	name := parts[0][strings.IndexByte(parts[0], '.')+1:]
	if len(parts) > 3 || name == "" {
		return Spec{}, fmt.Errorf("%q is not TABLE, TABLE|a=1/b=1, TABLE|a=1/b=1|LABEL or TABLE||LABEL", text)
	}
	parts = append(parts, "", "")
	spec := Spec{Table: name, Label: parts[2]}
	if parts[1] == "" {
		return spec, nil
	}
	spec.Partition = Partition{}
	for level := range strings.SplitSeq(parts[1], "/") {
		column, value, _ := strings.Cut(level, "=")
		if _, again := spec.Partition[column]; again || column == "" || value == "" || strings.Contains(value, "=") {
			return Spec{}, fmt.Errorf("in %q, %q is not column=value, or names a column again", text, level)
		}
		spec.Partition[column] = value
	}
	return spec, nil
}
