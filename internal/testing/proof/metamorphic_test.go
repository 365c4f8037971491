package proof

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	"github.com/mr2/mr2/internal/testing/model"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
)

func TestOneJobGivesOneResultUnderAnySettings(t *testing.T) {
	const settingsPerJob = 8
	runs := map[sqlmode.Mode]int{}
	rapid.Check(t, func(t *rapid.T) {
		run := model.Draw(t)
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "settings"), 0))
		for range settingsPerJob {
			mode, memory := sqlmode.Lot, int64(1<<20)<<random.IntN(9)
			if pick := random.IntN(30); pick == 0 {
				mode = sqlmode.Hybrid
			} else if pick == 1 && HasCgo {
				mode, memory = sqlmode.SQL, 256<<20
			}
			runs[mode]++
			run(int64(3<<10)<<random.IntN(10), sqlmode.Use(mode), job.Memory(memory), job.Workers(1+random.IntN(4)),
				ForceSpills(random.IntN(2) == 0))
		}
	})
	t.Logf("runs by mode: %v", runs)
}

func TestFilesHaveTheSameBytesAtAnyBudget(t *testing.T) {
	words := pipeline.AddMapper(pipeline.From(pipeline.Slice(lo.Range(30_000))),
		stage.MapFunc(func(c *stage.Context[string, int], _ int64, i int) error {
			return c.Emit(strconv.Itoa(i*i%5003), i)
		})).Partition(partitioner.TotalOrder()).Reducers(3).AddReducer(stage.NewIdentityReducer)
	write := func(options ...job.Option) map[string]string {
		dir := t.TempDir()
		byLength := files.SplitByFunc("length", func(word string, _ int) string { return strconv.Itoa(len(word)) })
		OK(t, lo.T2(job.Run(t.Context(), pipeline.Together(
			words.To(files.WriteTSV(dir+"/gz", files.Compress("gz"), byLength)),
			words.To(files.WriteJSON(dir+"/zst", files.Compress("zst"))), words.To(files.WriteParquet(dir+"/pq")),
		).SplitSize(200<<10), append(options, OnFS(&HookFS{}))...)).B)
		return lo.MapValues(Tree(t, dir), func(content, _ string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) })
	}
	want := write()
	Equal(t, write(job.Memory(32<<20), job.Workers(1), ForceSpills(true)), want)
	Equal(t, write(job.Workers(4), sqlmode.Use(sqlmode.Hybrid)), want)
}
