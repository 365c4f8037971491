package sqlitecatalog

import (
	"errors"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestTheCatalogNamesNoFileThatIsNotSynced(t *testing.T) {
	ctx, dir, id := t.Context(), t.TempDir(), []string{"default", "t"}
	c := lo.Must(Open("lake", dir+"/catalog.db", dir))
	OK(t, c.CreateNamespace(ctx, id[:1], nil))
	working, failing := c.files, &HookFS{Before: func(_, name string) error {
		return lo.Ternary(strings.HasSuffix(name, ".metadata.json"), errors.New("it cannot be synced"), nil)
	}}
	columns := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "n", Type: iceberg.PrimitiveTypes.Int64})

	c.files = failing
	Fails(t, lo.T2(c.CreateTable(ctx, id, columns)).B, "cannot be synced")
	c.files = working
	created := lo.Must(c.CreateTable(ctx, id, columns))

	c.files = failing
	tx := created.NewTransaction()
	OK(t, tx.SetProperties(iceberg.Properties{"a": "b"}))
	Fails(t, lo.T2(tx.Commit(ctx)).B, "cannot be synced")
	Equal(t, lo.Must(c.LoadTable(ctx, id)).MetadataLocation(), created.MetadataLocation())
}
