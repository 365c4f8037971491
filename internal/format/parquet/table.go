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
func (c *Column) adopt(columns []dataset.TableColumn) error {
	hasIDs := slices.ContainsFunc(c.Children, func(child *Column) bool { return child.ID != 0 })
	children := make([]*Column, len(columns))
	for i, column := range columns {
		child, found := lo.Find(c.Children, func(child *Column) bool {
			return hasIDs && child.ID == column.ID || !hasIDs && slices.Contains(column.FileNames, child.Name)
		})
		if !found && (column.IsImplied || column.IsRequired) {
			return text.InColumn(column.Name, errors.New("the file lacks it, and taking its value from a default or a partition is not supported"))
		} else if !found && !hasIDs && !slices.ContainsFunc(columns, func(c dataset.TableColumn) bool { return c.FileNames != nil }) {
			return errors.New("the file has no field IDs, and its table has no mapping of names")
		} else if !found {
			child = &Column{IsAbsent: true, Leaf: -1}
		} else if err := child.adoptParts(column.Parts); err != nil {
			return text.InColumn(column.Name, err)
		}
		child.Name, children[i] = column.Name, child
	}
	c.Children = children
	return nil
}

func (c *Column) adoptParts(parts []dataset.TableColumn) error {
	switch level := c.repeated(); {
	case parts == nil || c.Leaf >= 0:
		return nil
	case c.Meaning < listMeaning || level == nil:
		return c.adopt(parts)
	case len(parts) == 1:
		return c.element().adoptParts(parts[0].Parts)
	case len(level.Children) == 2:
		return errors.Join(level.Children[0].adoptParts(parts[0].Parts), level.Children[1].adoptParts(parts[1].Parts))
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
				s.Least, s.Greatest = slices.MinFunc([][]byte{s.Least, least}, leaf.compare), slices.MaxFunc([][]byte{s.Greatest, greatest}, leaf.compare)
			}
		}
		s.HasBounds = s.HasBounds && isBounded
		all = append(all, s)
	}
	return all
}
