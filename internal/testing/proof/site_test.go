package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/storage"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		runChild(role)
		return
	}
	Main(m, "60")
}

// site is a folder with one job's outputs: files in each mode, and two tables.
type site struct {
	dir string
	fs  storage.FS
}

type row struct {
	Version int64
	Part    string
}

const rowsPerVersion = 1200

func newSite(t *testing.T) site {
	s := site{lo.Must(filepath.EvalSymlinks(t.TempDir())), &HookFS{}}
	for _, d := range []table.Definition{
		{Name: "parts", Columns: record.MustParse("version:bigint"), PartitionBy: record.MustParse("part:string")},
		{Name: "log", Columns: record.MustParse("version:bigint,part:string")},
	} {
		OK(t, s.warehouse().Create(t.Context(), d))
	}
	OK(t, s.write(1))
	return s
}

func (s site) on(fs storage.FS) site { return site{s.dir, fs} }

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) warehouse() *table.Warehouse { return s.warehouseAt(s.path("warehouse")) }

func (s site) warehouseAt(dir string) *table.Warehouse {
	return new(table.Warehouse(opaque.Wrap(warehouse.Warehouse{FS: s.fs, Dir: dir})))
}

func (s site) run(p pipeline.Pipeline, options ...job.Option) error {
	return lo.T2(job.Run(context.Background(), p, append(options, OnFS(s.fs), job.Workers(1), job.Memory(64<<20))...)).B
}

// write spills, reads a table that it overwrites, and gives each output rows of a version. The first makes one folder fewer.
func (s site) write(version int64) error {
	w, log := s.warehouse(), stage.NewOutput[row]("log")
	rows := pipeline.AddMapper(pipeline.From(pipeline.Slice(lo.Range(rowsPerVersion))),
		stage.MapFunc(func(c *stage.Context[int, row], _ int64, i int) error {
			r := row{version, fmt.Sprint("p", int64(i)%min(3, version+1))}
			return errors.Join(c.Emit(i, r), log.Write(c, r))
		})).Partition(partitioner.TotalOrder()).Reducers(2).AddReducer(stage.NewIdentityReducer)
	values := pipeline.AddMapper(rows, stage.NewValuesMapper)
	return s.run(pipeline.Together(
		values.To(files.WriteTSV(s.path("all"), files.Overwrite())),
		values.To(files.WriteCSV(s.path("split"), files.SplitBy("Part"), files.OverwritePartitions())),
		values.To(files.WriteParquet(s.path("appended"), files.Append())),
		values.To(table.Write(w, "parts", table.Dynamic())),
		pipeline.From(table.Read[row](w, "parts")).To(pipeline.Discard()),
	).Output(log, table.Write(w, "log", table.Append())), ForceSpills(true))
}

// version reads the outputs, starting with any one. It returns the version that all are at, whole.
func (s site) version(first int) (version int64, _ error) {
	sources := []func() pipeline.Source[row]{
		func() pipeline.Source[row] { return files.ReadTSV[row](s.path("all")) },
		func() pipeline.Source[row] { return files.ReadCSV[row](s.path("split")) },
		func() pipeline.Source[row] { return table.Read[row](s.warehouse(), "parts") },
		func() pipeline.Source[row] { return files.ReadParquet[row](s.path("appended")) },
		func() pipeline.Source[row] { return table.Read[row](s.warehouse(), "log") },
	}
	for turn := range sources {
		i := (first + turn) % len(sources)
		var rows []row
		if err := s.run(pipeline.AddMapper(pipeline.From(sources[i]()), stage.NewValuesMapper).To(pipeline.Into(&rows))); err != nil {
			return 0, err
		}
		got := lo.CountValuesBy(rows, func(r row) int64 { return r.Version })
		version = cmp.Or(version, lo.Max(lo.Keys(got)), 1)
		kept := lo.Ternary(i < 3, []int64{version}, lo.RangeFrom[int64](1, int(version)))
		if !maps.Equal(got, lo.Associate(kept, func(v int64) (int64, int) { return v, rowsPerVersion })) {
			return 0, fmt.Errorf("output %d has these rows by version: %v, and the site is at %d", i, got, version)
		}
	}
	return version, nil
}

func (s site) clone(t *testing.T, dir string) site {
	OK(t, errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(s.dir))))
	return site{dir, &HookFS{}}
}

func (s site) leftovers(t *testing.T) []string {
	return lo.Filter(lo.Keys(Tree(t, s.dir)), func(name string, _ int) bool { return strings.Contains(name, ".mr2") })
}

// stride thins a sweep in a short run.
func stride() int { return lo.Ternary(testing.Short(), 13, 1) }
