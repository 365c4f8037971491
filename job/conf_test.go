package job_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func TestAConfIsAPipelineOfOneMapperAndOneReducer(t *testing.T) {
	mapper := stage.MapFunc(func(c *stage.Context[record.Record, int], _ int64, line string) error {
		key := c.NewKey()
		key.Field("input").SetText(c.Setting("prefix") + c.Input().Label())
		key.Field("word").SetText(line)
		return c.Emit(key, 1)
	})
	reducer := stage.ReduceFunc(
		func(c *stage.Context[stage.None, string], key record.Record, counts *stage.Values[record.Record, int]) error {
			line := key.At(0).Text()
			for count := range counts.All() {
				line += fmt.Sprintf(" %s=%d", counts.Key().At(1), count)
			}
			return c.Emit(stage.None{}, line)
		})
	var got []string
	conf := job.NewConf(mapper, reducer)
	conf.AddInput(pipeline.Slice([]string{"a", "b", "a"}), "left")
	conf.AddInput(pipeline.Slice([]string{"c"}), "right")
	conf.MapOutputKeySchema, conf.Combiner = "input:string,word:string", stage.NewSumReducer
	conf.OutputKeySortColumns = []sortorder.Column{sortorder.Desc("input"), sortorder.Desc("word")}
	conf.OutputGroupingColumns, conf.PartitionColumns, conf.NumReduceTasks = []string{"input"}, []string{"input"}, 1
	conf.Settings, conf.MemoryForMapTask, conf.Output = map[string]string{"prefix": "#"}, 1024, pipeline.Into(&got)
	result, err := job.Run(t.Context(), conf.Pipeline())
	OK(t, err)
	Equal(t, got, []string{"#right c=1", "#left b=1 a=2"})
	Equal(t, strings.HasPrefix(result.Warnings[0], "MemoryForMapTask does nothing"), true)
}

func TestAConfWithNoOutputDropsNoRow(t *testing.T) {
	conf := job.NewMapOnlyConf(stage.NewIdentityMapper[int64, string])
	_, err := job.Run(t.Context(), conf.Pipeline())
	OK(t, err)
	conf.AddInput(pipeline.Slice([]string{"row"}), "")
	_, err = job.Run(t.Context(), conf.Pipeline())
	Fails(t, err, "no Output")
	conf.NumReduceTasks = 2
	_, err = job.Run(t.Context(), conf.Pipeline())
	Fails(t, err, "Reducers describes a shuffle", "conf_test.go")
}
