package proof

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

// nightly appends the site's input to files and a table, by way of a sort, with a key or from the files that are new.
func (s site) nightly(in, key string, options ...job.Option) (*job.Result, error) {
	source := lo.Ternary(key == "", files.ReadTSV[row](in, files.OnlyNew()), files.ReadTSV[row](in+"/"+key+"-*"))
	rows := op.Values(op.KeyBy(pipeline.From(source), func(r row) string { return r.Part }).Partition(partitioner.TotalOrder()).Reducers(2).
		AddReducer(stage.NewIdentityReducer))
	p := pipeline.Together(rows.To(files.WriteTSV(s.path("appended"), files.Append())),
		rows.To(table.Write(s.warehouse(), "log", table.Append())))
	return job.Run(context.Background(), p,
		append(options, job.Name("nightly"), job.IdempotencyKey(key), OnFS(s.fs), job.Workers(1), job.Memory(64<<20))...)
}

// secondNight returns a site that has had one night, and an input that has the files of two.
func secondNight(t *testing.T, key string) (_ site, in string) {
	s, in := site{lo.Must(filepath.EvalSymlinks(t.TempDir())), &HookFS{}}, Folder(t, map[string]string{"1-a": "1\ta\n"})
	OK(t, s.warehouse().Create(t.Context(), table.Definition{Name: "log", Columns: record.MustParse("version:bigint,part:string")}))
	lo.Must(s.nightly(in, strings.ReplaceAll(key, "2", "1")))
	OK(t, errors.Join(os.WriteFile(in+"/2-a", []byte("2\tb\n2\te\n"), 0o666), os.WriteFile(in+"/2-b", []byte("2\tc\n2\td\n"), 0o666)))
	return s, in
}

func (s site) hasEachRowOnce(t *testing.T, step any) {
	t.Helper()
	for _, source := range []pipeline.Source[row]{files.ReadTSV[row](s.path("appended")), table.Read[row](s.warehouse(), "log")} {
		var rows []row
		OK(t, s.run(op.Values(pipeline.From(source)).To(pipeline.Into(&rows))))
		Equal(t, fmt.Sprint(step, rows), fmt.Sprint(step, []row{{1, "a"}, {2, "b"}, {2, "c"}, {2, "d"}, {2, "e"}}))
	}
}

func TestDyingAtAnyStepOfANightlyJobLeavesEachRowOnce(t *testing.T) {
	for _, key := range []string{"2", ""} {
		t.Run("key "+key, func(t *testing.T) {
			t.Parallel()
			base, in := secondNight(t, key)
			dir, folder, reused, skipped := lo.Must(filepath.EvalSymlinks(t.TempDir())), t.TempDir(), 0, 0
			options := []job.Option{job.Checkpoint(folder), job.ProgramVersion("1")}
			for last := int64(0); ; last += int64(stride()) {
				var count atomic.Int64
				s := base.clone(t, dir)
				_, _ = s.on(&HookFS{Before: func(op, _ string) error {
					changes := !slices.Contains([]string{"stat", "open", "read", "readdir", "close"}, op)
					if changes && count.Add(1) > last || count.Load() > last {
						return errors.New("the process has died")
					}
					return nil
				}}).nightly(in, key, options...)
				result, err := s.nightly(in, key, options...)
				OK(t, err)
				s.hasEachRowOnce(t, last)
				Equal(t, Tree(t, folder), nil)
				reused, skipped = reused+result.TasksReused, skipped+min(1, len(result.Skipped))
				if count.Load() <= last {
					t.Logf("%d deaths: %d tasks were reused, and %d second runs had nothing to do", last, reused, skipped)
					break
				}
			}
			Equal(t, min(reused, skipped) > 0, true)
		})
	}
}

func TestAPowerCutInANightlyJobLeavesEachRowOnce(t *testing.T) {
	for _, key := range []string{"2", ""} {
		t.Run("key "+key, func(t *testing.T) {
			t.Parallel()
			base, in := secondNight(t, key)
			dir, random, recorded := lo.Must(filepath.EvalSymlinks(t.TempDir())), rand.New(rand.NewPCG(1, 1)), NewCrashFS(t, base.dir)
			lo.Must(base.on(recorded).nightly(in, key))
			for steps := 0; steps <= recorded.Steps(); steps += stride() {
				OK(t, errors.Join(os.RemoveAll(dir), recorded.Rebuild(dir, steps, func() bool { return random.IntN(2) == 0 })))
				s := site{dir, &HookFS{}}
				lo.Must(s.nightly(in, key))
				s.hasEachRowOnce(t, steps)
			}
			t.Logf("%d cuts", recorded.Steps())
		})
	}
}
