package sqlitecatalog_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestAFolderMayHaveAnyName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?#%41")
	lake := lo.Must(sqlitecatalog.Open("lake", filepath.Join(dir, "catalog.db"), dir))
	lo.Must(job.Run(t.Context(), op.Values(pipeline.From(pipeline.Slice([]int{7}))).To(iceberg.Write(lake, "default.t", iceberg.Create()))))
	Equal(t, fmt.Sprint(job.Collect(t.Context(), pipeline.From(iceberg.Read[int](lake, "default.t")))), "[{0 7}] <nil>")
	Equal(t, len(lo.Must(os.ReadDir(filepath.Dir(dir)))), 1)
}

func ExampleOpen() {
	dir := lo.Must(os.MkdirTemp("", "lake"))
	defer func() { _ = os.RemoveAll(dir) }()
	lake := lo.Must(sqlitecatalog.Open("lake", filepath.Join(dir, "catalog.db"), dir))
	fmt.Println(lake.CheckNamespaceExists(context.Background(), []string{"sales"}))
	// Output: false <nil>
}
