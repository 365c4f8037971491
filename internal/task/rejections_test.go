package task_test

import (
	"path/filepath"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/pipelinetest"
	"github.com/mr2/mr2/stage"
)

func TestStagesAndReadersShareALimitOfRejectedRows(t *testing.T) {
	in, bad := Folder(t, map[string]string{"a": "1\nx\n-2\n", "b": "-3\n"}), stage.NewOutput[files.BadRow]("bad")
	build := func(limit int64, sink pipeline.Sink) pipeline.Pipeline {
		return pipeline.From(files.ReadTSV[int](in, files.Reject(bad, limit))).
			AddMapper(stage.MapFunc(func(c *stage.Context[int64, int], at int64, n int) error {
				if n < 0 {
					return files.RejectRow(c, bad, limit, files.BadRow{Reason: "negative"})
				}
				return c.Emit(at, n)
			})).Named("check").To(pipeline.Discard()).Output(bad, sink)
	}
	var rows []files.BadRow
	result := lo.Must(job.Run(t.Context(), build(3, pipeline.Into(&rows)), job.Retries(1), job.Workers(1),
		pipelinetest.FailOnce("check", 0)))
	Equal(t, []any{result.RejectedRows, rows[1].File, rows[1].Line, rows[1].Reason}, []any{
		int64(3), filepath.Join(in, "a"), int64(3), "negative",
	})
	p, checkpoint := build(2, files.WriteJSON(t.TempDir())), job.Checkpoint(t.TempDir())
	for range 2 { // The second time, those of the first file are in a reused task.
		Fails(t, lo.T2(job.Run(t.Context(), p, checkpoint, job.Workers(1))).B, "negative", "one more than the 2")
	}
}
