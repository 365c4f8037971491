package rdbms

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/schema"
)

// target is what the catalog says of a sink's table.
type target struct {
	// home is its name with its schema, where the job's own tables go too.
	home     Table
	declared []declaration
	// stored are the tables that hold its rows: itself, its partitions, or those below a view. referrers refer to them.
	stored    []Table
	referrers []foreignKey
}

func (t *target) declarationOf(name string) declaration {
	found, _ := lo.Find(t.declared, func(d declaration) bool { return d.name == name })
	return found
}

// locate returns the table's name with its schema.
func (w Writing) locate(ctx context.Context) (Table, error) {
	if err := w.identify(ctx); err != nil {
		return Table{}, err
	}
	schemas, err := w.product.schemasOf(ctx, w.Table)
	if err != nil {
		return Table{}, err
	} else if schemas == nil {
		return Table{}, fmt.Errorf("the table %s must exist", w.Table)
	}
	return Table{schemas[0], w.Table.Name}, nil
}

// describe finds the table, and the column for each of the rows'.
func (s *staging) describe(ctx context.Context) (err error) {
	if s.home, err = s.locate(ctx); err != nil {
		return err
	}
	if s.declared, err = s.product.declarations(ctx, s.home); err != nil {
		return err
	}
	all, err := s.Driver.Describe(ctx, Query{Text: "SELECT * FROM " + s.Qualified(s.home)})
	if err != nil {
		return fmt.Errorf("the table %s: %w", s.Table, err)
	}
	return s.matchColumns(all)
}

// matchColumns leaves out the computed ones, which get their values from the database, unless an upsert goes by them.
func (s *staging) matchColumns(all []Column) error {
	places, err := convert.Match(s.from, namesOf(all))
	if err != nil {
		return err
	}
	given := lo.Map(places, func(place, _ int) Column { return all[place] })
	keyFields := lo.Map(s.Key, func(name string, _ int) schema.Field { return schema.Field{Name: name} })
	keys, err := convert.Places(keyFields, namesOf(given))
	if err != nil {
		return fmt.Errorf("the key: %w", err)
	}
	from := s.from
	s.from = nil
	for i, column := range given {
		declared, isKey := s.declarationOf(column.Name), slices.Contains(keys, i)
		if isKey {
			s.keys = append(s.keys, len(s.columns))
		} else if declared.isComputed {
			continue
		}
		column.Declared, column.IsKey = declared.declaredType, isKey
		s.columns = append(s.columns, column)
		s.from = append(s.from, from[i])
	}
	if len(s.inserted()) == 0 {
		return errors.New("the rows have only columns that the table computes")
	}
	return nil
}

// inspect finds what else a change of the table touches.
func (s *staging) inspect(ctx context.Context) (err error) {
	s.stored, err = s.product.tablesOf(ctx, Query{Text: "SELECT 1 FROM " + s.Qualified(s.home)})
	if errors.Is(err, errUnknown) {
		s.stored = lo.Uniq(append(s.stored, s.home))
	} else if err != nil {
		return err
	}
	for _, table := range s.stored {
		if err := s.product.checkWritable(ctx, table); err != nil {
			return fmt.Errorf("the table %s: %w", table, err)
		}
		keys, err := s.product.foreignKeysTo(ctx, table)
		if err != nil {
			return err
		}
		s.referrers = append(s.referrers, keys...)
	}
	return nil
}
