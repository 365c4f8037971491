package table_test

import (
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func TestTheSettingsThatKeepRowsDo(t *testing.T) {
	for name, value := range map[string]string{"odps.mapred.output.overwrite": "False", "odps.mapred.inner.output.enable": "true"} {
		w := Warehouse(t, "create table t (s string);"+Upload(t, "t", "a"))
		OK(t, run(t, rowsOf("b").To(table.Write(w, "t")).Set(name, value)))
		Script(t, w, "setproject "+name+"="+value)
		OK(t, run(t, rowsOf("c").To(table.Write(w, "t"))))
		OK(t, run(t, table.Upsert(rowsOf("c"), w, "t", []string{"s"})))
		Equal(t, Script(t, w, "read t"), "a\nb\nc\n")
		Equal(t, Script(t, w, "tunnel upload -ow true '"+File(t, "rows", "d")+"' t; read t"), "d\n")
		Fails(t, run(t, rowsOf("x").To(files.WriteLines(t.TempDir(), files.Overwrite())).Set(name, value)), name, "to keep them")
		Fails(t, run(t, rowsOf("x").To(table.Write(w, "t")).Set(name, "no")), "expected true or false")
	}
}

func TestSettingsCountReducersOrAreWarnedOf(t *testing.T) {
	twice := pipeline.AddMapper(rowsOf("a"), stage.MapFunc(func(c *stage.Context[string, int], _ stage.None, s string) error {
		return c.Emit(s, 1)
	}))
	for range 2 {
		twice = twice.AddReducer(stage.ReduceFunc(func(c *stage.Context[string, int], s string, _ *stage.Values[string, int]) error {
			return c.Emit(s, 1)
		}))
	}
	p := twice.To(pipeline.Discard()).Set("odps.stage.reducer.num", "3").Set("odps.stage.reducer.2.num", "5").
		Set("odps.stage.mapper.num", "2")
	result := lo.Must(job.Run(t.Context(), p))
	Equal(t, lo.Map(result.Stages[3:5], func(s job.Stage, _ int) int { return s.Tasks }), []int{3, 5})
	Equal(t, result.Warnings, []string{"the setting odps.stage.mapper.num has no effect on this job"})
	Fails(t, run(t, p.Set("odps.stage.reducer.num", "many")), "odps.stage.reducer.num", "from 1 to")
}
