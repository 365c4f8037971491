//go:build cgo

package parquet

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/base/sqltext"
	"github.com/mr2/mr2/internal/dataset"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/testing/typegen"
)

// DuckDB reads our file and writes its own, so it must understand every value for ours to come back.
func TestRandomTypesComeBackThroughDuckDB(t *testing.T) {
	job, ours, theirs, db := NewJob(t,
		128<<20), filepath.Join(t.TempDir(), "ours"), filepath.Join(t.TempDir(), "theirs"), lo.Must(sql.Open("duckdb", ""))
	defer func() { OK(t, db.Close()) }()
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		row := typegen.Options{}.Struct(t, 3)
		rows, want := typegen.Rows(t, row)
		write(t, job, ours, "snappy", rows)
		_, err := db.ExecContext(ctx, "COPY (FROM read_parquet(?)) TO "+sqltext.Literal(theirs)+" (FORMAT parquet, PARQUET_VERSION "+
			rapid.SampledFrom([]string{"v1", "v2"}).Draw(t, "version")+")", ours)
		OK(t, err)
		got, err := typegen.Read(job, theirs, row, Reader{})
		OK(t, err)
		Equal(t, got, want, typegen.Comparing())
		describe := func(path string) string {
			return lo.Must(DescribeAll(job, lo.Must(dataset.List(job, []string{path})), false)).String()
		}
		Equal(t, describe(theirs), describe(ours))
	})
}
