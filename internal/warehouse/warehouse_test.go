package warehouse_test

import (
	"errors"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/warehouse"
)

func TestAChangeIsWholeOrNothing(t *testing.T) {
	w := warehouse.Warehouse{FS: &HookFS{}, Dir: t.TempDir()}
	create := func(names ...string) error {
		return w.Change(t.Context(), func(c *warehouse.Catalog) (err error) {
			for _, name := range names {
				err = errors.Join(err, c.Create(&warehouse.Table{Name: name, Columns: []warehouse.Column{{Name: "n", Type: "bigint"}}}))
			}
			return err
		})
	}
	OK(t, create("a", "b"))
	Equal(t, errors.Is(create("c", "a"), warehouse.ErrExists), true)
	OK(t, w.Read(t.Context(), func(c *warehouse.Catalog) error {
		Equal(t, lo.Must(c.Names()), []string{"a", "b"})
		return nil
	}))
}

func TestAPartitionsPathFollowsTheColumnsAndTheirTypes(t *testing.T) {
	table := &warehouse.Table{Name: "t", PartitionColumns: []warehouse.Column{{Name: "z", Type: "string"}, {Name: "n", Type: "bigint"}}}
	Equal(t, lo.Must(table.PathOf(map[string]string{"N": "1", "z": "../x"})), "z=..%2Fx/n=1")
	Fails(t, lo.T2(table.PathOf(map[string]string{"n": "one", "z": ""})).B, `column "n"`)
}
