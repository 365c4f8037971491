package proof

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

// The fixtures were written by the first version of each format. They are never written again.
func unzip(t *testing.T, name string) string {
	archive, dir := lo.Must(zip.OpenReader(filepath.Join("testdata", name))), lo.Must(filepath.EvalSymlinks(t.TempDir()))
	OK(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	return dir
}

func TestOutputsAndJournalsOfVersion1Open(t *testing.T) {
	for name, want := range map[string]int64{"journal-1-undecided.zip": 1, "journal-1-committed.zip": 2} {
		s := site{unzip(t, name), &HookFS{}}
		Equal(t, slices.ContainsFunc(s.leftovers(t), func(name string) bool { return strings.HasSuffix(name, "intent.json") }), true)
		Equal(t, lo.Must(s.version(1)), want)
		OK(t, s.write(want+1))
		Equal(t, lo.Must(s.version(0)), want+1)
	}
}

func TestJournalsOfVersion3Open(t *testing.T) {
	for name, want := range map[string]int64{"journal-3-undecided.zip": 1, "journal-3-committed.zip": 2} {
		s := site{unzip(t, name), &HookFS{}}
		intents := lo.PickBy(Tree(t, s.dir), func(name, _ string) bool { return strings.HasSuffix(name, "intent.json") })
		Fails(t, errors.New(fmt.Sprint(intents)), `"version":3`)
		Equal(t, lo.Must(s.version(1)), want)
		OK(t, s.write(want+1))
		Equal(t, []any{lo.Must(s.version(0)), len(s.leftovers(t))}, []any{want + 1, 0})
	}
}

func TestAWarehouseOfVersion1Opens(t *testing.T) {
	w := lo.Must(table.Open(unzip(t, "warehouse-1.zip")))
	Equal(t, Script(t, w, "show tables; setproject; list resources; show partitions types"),
		"hashed\noutside\nranged\ntotal\ntypes\nodps.mr.sql.group.enable=true\nfirst\nnotes.txt\nday=2024%01\nday=empty\n")
	Equal(t, lo.Must(w.Describe(t.Context(), "outside")).External.Separator, ";")
	notes, first := table.NewFileResource(w, "notes.txt"), table.NewRowsResource[record.Record](w, "first")
	got, err := job.Collect(t.Context(), pipeline.From(table.Read[record.Record](w, "types")))
	OK(t, err)
	Equal(t, fmt.Sprint(got), "[{0 (1, é, 0.5, true, 2024-01-31T09:30:00.000001Z, -1.25)} {1 (NULL, NULL, NULL, NULL, NULL, NULL)}]")
	var seen []string
	OK(t, lo.T2(job.Run(t.Context(), pipeline.AddMapper(pipeline.From(pipeline.Slice([]int{0})),
		stage.MapFunc(func(c *stage.Context[stage.None, string], _ int64, _ int) error {
			return c.Emit(stage.None{}, fmt.Sprint(string(lo.Must(io.ReadAll(lo.Must(notes.Open(c))))), len(slices.Collect(first.All(c)))))
		})).To(pipeline.Into(&seen)).Using(notes, first))).B)
	Equal(t, seen, []string{"a note\n2"})

	// Rows written now must land in the buckets where the old ones are.
	for name, clustering := range map[string]string{"hashed": "clustered", "ranged": "range clustered"} {
		Script(t, w, "drop table if exists new; create table new (s string, n bigint) "+clustering+" by (s, n) into 3 buckets;"+Upload(t,
			"new", "a,1\nb,-2\nc,300\nd,\ne,5\nf,6"))
		matches, err := job.Collect(t.Context(), table.Join(table.Read[record.Record](w, name), table.Read[record.Record](w, "new"),
			(*stage.Context[record.Record, record.Record]).Emit, pipeline.NullsMatch()))
		OK(t, err)
		Equal(t, len(matches), 6)
	}
	if HasCgo {
		Equal(t, lo.Must(job.Collect(t.Context(), pipeline.From(table.Read[int64](w, "total")), sqlmode.Use(sqlmode.Lot)))[0].Value, 310)
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	dir := Folder(t, map[string]string{
		"a/_catalog/tables/t":                           "mr2 catalog 2 ?",
		"b/.mr2/20240131T000000-aaaaaaaaaa/intent.json": `{"version":2}`,
	})
	for _, name := range []string{"a", "b"} {
		_, err := lo.Must(table.Open(filepath.Join(dir, name))).Describe(t.Context(), "t")
		Fails(t, err, "format version 2 and needs a newer mr2")
	}
}
