package exec_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

type count struct {
	Key string
	Cnt int64
}

// router sends each word to an output by its count, and adds a last row to each.
type router struct{ out1, out2 stage.Output[count] }

func (r router) write(c *stage.Context[stage.None, count], to int64, row count) error {
	if to == 0 {
		return c.Emit(stage.None{}, row)
	}
	return lo.Ternary(to == 1, r.out1, r.out2).Write(c, row)
}

func (r router) Reduce(c *stage.Context[stage.None, count], word string, ones *stage.Values[string, int64]) error {
	total := lo.Sum(slices.Collect(ones.All()))
	return r.write(c, total%3, count{word, total})
}

func (r router) Cleanup(c *stage.Context[stage.None, count]) error {
	return errors.Join(r.write(c, 0, count{"default", 1}), r.write(c, 1, count{"out1", 1}), r.write(c, 2, count{"out2", 1}))
}

func TestMultipleInOutOnFiles(t *testing.T) {
	t.Chdir(Folder(t, map[string]string{"data1.txt": "hello,odps\n", "data2.txt": "hello,world\n"}))
	r := router{stage.NewOutput[count]("out1"), stage.NewOutput[count]("out2")}
	conf := job.NewConf(stage.MapFunc(func(c *stage.Context[string, int64], _ int64, row pipeline.Pair[string, string]) error {
		return errors.Join(c.Emit(row.Key, 1), c.Emit(row.Value, 1))
	}), func() stage.Reducer[string, int64, stage.None, count] { return r })
	conf.AddInput(files.ReadCSV[pipeline.Pair[string, string]]("data1.txt"), "")
	conf.AddInput(files.ReadCSV[pipeline.Pair[string, string]]("data2.txt"), "")
	conf.Output = files.WriteCSV("first")
	conf.AddOutput(r.out1, files.WriteCSV("second/a=1/b=1"))
	conf.AddOutput(r.out2, files.WriteCSV("second/a=2/b=2"))
	_, err := job.Run(t.Context(), conf.Pipeline())
	OK(t, err)
	for dir, want := range map[string]string{
		"first":          "default,1",
		"second/a=1/b=1": "odps,1 world,1 out1,1",
		"second/a=2/b=2": "hello,2 out2,1",
	} {
		Equal(t, strings.Join(Read(t, files.ReadLines(dir)), " "), want)
	}
}
