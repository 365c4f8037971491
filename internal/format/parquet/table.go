package parquet

import (
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/task"
)

// adopt gives a group's children the names that they now have in their table. It leaves out those that were dropped since.
func (c *Column) adopt(columns []dataset.TableColumn, implied []dataset.ColumnValue) error {
	hasIDs := slices.ContainsFunc(c.Children, func(child *Column) bool { return child.ID != 0 })
	children := make([]*Column, len(columns))
	for i, column := range columns {
		child, found := lo.Find(c.Children, func(child *Column) bool {
			return hasIDs && child.ID == column.ID || !hasIDs && slices.Contains(column.FileNames, child.Name)
		})
		if value, ok := lo.Find(implied, func(v dataset.ColumnValue) bool { return v.ID == column.ID }); ok {
			column.Default, column.HasDefault = value.Text, true
		}
		if !found && !column.HasDefault && (column.IsImplied || column.IsRequired) {
			return text.InColumn(column.Name,
				errors.New("the file lacks it, and it is required or has a default that cannot be read exactly"))
		} else if !found && !hasIDs && !slices.ContainsFunc(columns, func(c dataset.TableColumn) bool { return c.FileNames != nil }) {
			return errors.New("the file has no field IDs, and its table has no mapping of names")
		} else if !found {
			child = &Column{IsAbsent: true, Leaf: -1, Default: column.Default, HasDefault: column.HasDefault}
		} else if err := child.adoptParts(column.Parts, implied); err != nil {
			return text.InColumn(column.Name, err)
		}
		child.Name, children[i] = column.Name, child
	}
	c.Children = children
	return nil
}

func (c *Column) adoptParts(parts []dataset.TableColumn, implied []dataset.ColumnValue) error {
	level := c.repeated()
	switch {
	case parts == nil || c.Leaf >= 0:
		return nil
	case c.Meaning < listMeaning || level == nil:
		for leaf := c; len(leaf.Children) > 0; leaf = leaf.Children[0] {
			c.Witness = leaf.Children[0]
		}
		return c.adopt(parts, implied)
	case len(parts) == 1:
		return c.element().adoptParts(parts[0].Parts, nil)
	case len(level.Children) == 2:
		return errors.Join(level.Children[0].adoptParts(parts[0].Parts, nil), level.Children[1].adoptParts(parts[1].Parts, nil))
	}
	return nil
}

// Statistics implements dataset.Measurer. It has the leaves that have IDs and are in no list or map.
func (e *encoder) Statistics() (all []task.ColumnStatistics) {
	for i, leaf := range e.leaves {
		if leaf.ID == 0 || leaf.Repeat > 0 {
			continue
		}
		s, isBounded := task.ColumnStatistics{ID: leaf.ID}, true
		for _, group := range e.footer.RowGroups {
			m := &group.Columns[i].Metadata
			s.Values, s.Nulls, s.Size = s.Values+m.Values, s.Nulls+m.Statistics.Nulls.V, s.Size+m.Compressed
			if least, greatest := m.Statistics.Least, m.Statistics.Greatest; least == nil || greatest == nil {
				isBounded = isBounded && m.Statistics.Nulls.V == m.Values
			} else if !s.HasBounds {
				s.Least, s.Greatest, s.HasBounds = least, greatest, true
			} else {
				s.Least, s.Greatest = slices.MinFunc([][]byte{s.Least, least}, leaf.compare),
					slices.MaxFunc([][]byte{s.Greatest, greatest}, leaf.compare)
			}
		}
		s.HasBounds = s.HasBounds && isBounded
		all = append(all, s)
	}
	return all
}
