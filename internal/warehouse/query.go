package warehouse

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// maxViewDepth bounds views of views, which can also come to mention each other.
const maxViewDepth = 64

// Behind returns the tables that a query reads, each after those that it reads itself.
func (c *Catalog) Behind(db Database, query string) (tables []*Table, _ error) {
	var visit func(query string, depth int) error
	visit = func(query string, depth int) error {
		names, err := db.Mentions(query)
		if depth > maxViewDepth {
			return fmt.Errorf("views are nested deeper than the limit of %d, or read each other", maxViewDepth)
		}
		for i := 0; i < len(names) && err == nil; i++ {
			var t *Table
			if _, invalid := TableName(names[i]); invalid != nil {
				continue // The query may define it, or it is DuckDB's to refuse.
			} else if t, err = c.Table(names[i]); errors.Is(err, ErrNotFound) {
				err = nil
			} else if err == nil && !slices.Contains(tables, t) {
				if t.Query != "" {
					err = visit(t.Query, depth+1)
				}
				tables = append(tables, t)
			}
		}
		return err
	}
	err := visit(query, 0)
	return tables, err
}

// WantTable puts a table in the snapshot, with all that it reads.
func (s *Session) WantTable(name string) {
	s.Want(func(c *Catalog) error {
		t, err := c.Table(name)
		if err == nil && t.Query != "" {
			_, err = s.behind(c, t.Query)
		}
		return err
	})
}

// WantQuery puts all that a query reads in the snapshot.
func (s *Session) WantQuery(query string) {
	s.Want(func(c *Catalog) error {
		_, err := s.behind(c, query)
		return err
	})
}

func (s *Session) behind(c *Catalog, query string) ([]*Table, error) {
	db, err := DatabaseOf(s.job)
	if err != nil {
		return nil, err
	}
	return c.Behind(db, query)
}

// Query runs a query on the snapshot, and returns splits of its rows.
func (s *Session) Query(query string, args []any, shape *schema.Shape) ([]task.Split, error) {
	snapshot, err := s.Snapshot()
	if err != nil {
		return nil, err
	}
	tables, err := s.behind(snapshot, query)
	if err == nil {
		err = s.verify(tables)
	}
	if err != nil {
		return nil, err
	}
	db, _ := DatabaseOf(s.job) // behind has opened it.
	// DuckDB fails if a commit moves a file aside meanwhile. The views then differ, and it tries again.
	for tried := []View(nil); ; {
		views, viewErr := s.views(tables)
		if viewErr != nil || err != nil && reflect.DeepEqual(views, tried) {
			return nil, cmp.Or(viewErr, err)
		}
		var splits []task.Split
		if splits, err = db.Store(views, query, args, shape); err == nil {
			return splits, nil
		}
		tried = views
	}
}

// verify checks every file, since DuckDB checks none and does not say which it will read.
func (s *Session) verify(tables []*Table) error {
	var files []dataset.File
	for _, t := range tables {
		s.reads = append(s.reads, read{table: t.Name, covers: func(Spec) bool { return true }})
		if storage.IsObject(s.Dir) && !t.IsVirtual() || t.External != nil && storage.IsObject(t.External.Location) {
			return fmt.Errorf("table %s is in an object store, and a query reads only this machine's files", t.Name)
		}
		for partition, stored := range t.Partitions {
			for _, f := range stored {
				files = append(files, s.Input(t, partition, f))
			}
		}
	}
	return dataset.VerifyAll(s.job, files)
}

func (s *Session) views(tables []*Table) (views []View, err error) {
	views = make([]View, len(tables))
	for i := 0; i < len(tables) && err == nil; i++ {
		if tables[i].External != nil {
			views[i], err = tables[i].externalView(s.job)
		} else {
			views[i] = s.storedView(tables[i])
		}
	}
	return views, err
}
