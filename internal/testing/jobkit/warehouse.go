package jobkit

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mr2/mr2/internal/cli/console"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/table"
)

// Warehouse returns a new warehouse, which is also $MR2_WAREHOUSE, after a script has run on it.
func Warehouse(t testing.TB, script string) *table.Warehouse {
	t.Helper()
	t.Setenv("MR2_WAREHOUSE", filepath.Join(t.TempDir(), "warehouse"))
	w, err := table.Open("")
	testkit.OK(t, err)
	Script(t, w, script)
	return w
}

// Script runs statements and returns what they print, with commas for tabs.
func Script(t testing.TB, w *table.Warehouse, script string, options ...job.Option) string {
	t.Helper()
	var out strings.Builder
	inLot := Configure(func(c *runmode.Options) { c.Mode = sqlplan.Lot })
	c := &console.Console{Warehouse: w, Out: &out, Notes: io.Discard, Options: append(options, inLot), RunJob: job.Run}
	testkit.OK(t, c.Run(t.Context(), script))
	return strings.ReplaceAll(out.String(), "\t", ",")
}

// Upload returns the statement that adds rows of CSV to a table, or to a partition as in t/a=1.
func Upload(t testing.TB, target, rows string) string {
	return fmt.Sprintf("tunnel upload -acp true -cf true '%s' %s;\n", testkit.File(t, "rows.csv", rows), target)
}

// InEachMode runs a test for each run mode that the build has, with the statements that set it for a warehouse.
func InEachMode(t *testing.T, test func(t *testing.T, setMode string)) {
	for _, mode := range []string{"lot", "sql", "hybrid"} {
		t.Run(mode, func(t *testing.T) {
			if mode == "sql" && !testkit.HasCgo {
				t.Skip("DuckDB needs cgo")
			}
			test(t, ";setproject odps.mr.sql.group.enable=true; setproject odps.mr.run.mode="+mode)
		})
	}
}
