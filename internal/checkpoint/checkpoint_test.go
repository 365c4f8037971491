package checkpoint_test

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/checkpoint"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/storage/local"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func open(dir, job string) *checkpoint.Checkpoint {
	return lo.Must(checkpoint.Open(local.FS{}, dir, []string{job}, checkpoint.Identity{Program: "p"}, 1))
}

// The fixture was written by the first version, and is never written again.
func TestAResultOfVersion1Loads(t *testing.T) {
	archive, dir := lo.Must(zip.OpenReader("testdata/version-1.zip")), t.TempDir()
	OK(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	c, job := open(dir, "job"), NewJob(t, 8<<20)
	defer func() { OK(t, c.Close(true)) }()
	intake := shuffle.NewIntake(job.Env, &shuffle.Spec{}, 1, true)
	intake.KeepOn(c.Disk)
	OK(t, InTask(job, pool.Need{Buffers: 1}, func(step *task.Step) error {
		links := exec.Links{Intakes: map[int]*shuffle.Intake{1: intake}, Destinations: []task.Destination{task.Dropping()}}
		approve := func(*exec.Result) error { return nil }
		_, _, err := c.Load(step.Task, exec.Spec{Indexes: []int{0}}, "other", links, approve)
		Fails(t, err, "input has changed")
		result, _, err := c.Load(step.Task, exec.Spec{Indexes: []int{0}}, "input", links, approve)
		OK(t, err)
		runs := &shuffle.Runs{Intake: intake}
		runs.Add(result.Blocks[0].Output)
		records := runs.Scan(0)
		Equal(t, lo.Must(records.Next()), true)
		Equal(t, []any{string(records.Key), string(records.Value), result.Parts[0].Files[0].Rows,
			result.Totals.Counters[task.RejectedRows()]}, []any{"key\x01", "\x06value", int64(2), int64(3)})
		return nil
	}))
}

func TestOnlyAnOldCheckpointThatNobodyHoldsIsSwept(t *testing.T) {
	dir := Folder(t, map[string]string{"job-of-a-user/file": ""})
	held := open(dir, "held")
	OK(t, open(dir, "abandoned").Close(false))
	Equal(t, open(dir, "held") == nil, true)
	for _, path := range lo.Must(filepath.Glob(dir + "/*")) {
		OK(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -31)))
	}
	OK(t, open(dir, "recent").Close(false))
	OK(t, open(dir, "next").Close(true))
	Equal(t, len(lo.Must(os.ReadDir(dir))), 3)
	OK(t, held.Close(true))
}
