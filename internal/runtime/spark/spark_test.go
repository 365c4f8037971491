//go:build unix

package spark_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/s3"
	"github.com/mr2/mr2/spark"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func TestMain(m *testing.M) {
	served, err := spark.Serve(context.Background(),
		spark.Pipelines{"everything": everything, "trouble": trouble, "straggler": straggler, "lake": lake}, job.Storage(s3.Storage()))
	if !served {
		os.Exit(m.Run())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func onSpark(t *testing.T, name string, args ...string) job.Option {
	if os.Getenv("MR2_TEST_SPARK") == "" {
		t.Skip("it needs Spark: run it under .ci/cluster")
	}
	return spark.Use(spark.Config{
		Master: os.Getenv("MR2_TEST_SPARK"), Pipeline: name, Args: args,
		Settings: map[string]string{
			"spark.ui.enabled":                            "false",
			"spark.speculation":                           "true",
			"spark.speculation.quantile":                  "0.5",
			"spark.scheduler.minRegisteredResourcesRatio": "1",
			"spark.cores.max":                             "2",
			"spark.executorEnv.GREETING":                  "a = \\é\n#",
		},
	})
}

type order struct {
	Shop   string
	Amount int64
}

// once reports true to one process of a job.
func once(dir, name string) bool {
	return dir != "" && os.Mkdir(filepath.Join(dir, name), 0o777) == nil
}

// killExecutor kills the JVM above this worker, which is a child of the test's own Spark.
func killExecutor() {
	for pid := os.Getppid(); pid > 1; {
		fields := strings.Fields(string(lo.Must(exec.Command("ps", "-o", "ppid=,args=", "-p", strconv.Itoa(pid)).Output())))
		if slices.Contains(fields, "--executor-id") {
			lo.Must0(syscall.Kill(pid, syscall.SIGKILL))
			time.Sleep(time.Minute)
		}
		pid = lo.Must(strconv.Atoi(fields[0]))
	}
	panic("there is no executor above this process")
}

// everything takes an input, a folder for its outputs and warehouse, and one that turns its crashes on.
func everything(args []string) (pipeline.Pipeline, error) {
	in, out, crashes := args[0], args[1], args[2]
	w, err := table.OpenIn(s3.Storage(), out+"/warehouse")
	type city struct{ Shop, City string }
	large, suffix := stage.NewOutput[order]("large"), table.NewFileResource(w, "suffix")
	cities := pipeline.NewLookup(table.Read[city](w, "cities"), func(c city) string { return c.Shop })
	amounts := pipeline.AddMapper(pipeline.From(files.ReadCSV[order](in, files.Header())),
		stage.MapFunc(func(c *stage.Context[string, int64], _ int64, o order) error {
			c.Counter("orders", "read").Add(1)
			if o.Amount == 2000 && once(crashes, "worker") {
				os.Exit(3)
			}
			if o.Amount%500 == 0 {
				return large.Write(c, o)
			}
			return c.Emit(o.Shop, o.Amount)
		}))
	totals := amounts.Combine(stage.Sum).Reducers(2).AddReducer(stage.NewIdentityReducer)
	shares := pipeline.Join(amounts.Reducers(2), totals, func(c *stage.Context[int64, string], shop string, amount, total int64) error {
		if amount == 2999 && once(crashes, "executor") {
			killExecutor()
		}
		found, _ := cities.Get(c, shop)
		return c.Emit(total%7+amount%100, found.City+string(lo.Must(io.ReadAll(lo.Must(suffix.Open(c))))))
	}).Partition(partitioner.TotalOrder()).Reducers(3).AddReducer(stage.NewIdentityReducer)
	behind := op.WithValue(totals, op.Aggregate(op.Values(totals), func(total int64) int64 { return total }, op.Max("value")),
		func(total, most int64) int64 { return most - total })
	return pipeline.Together(op.Distinct(behind).To(files.WriteCSV(out+"/behind")),
		shares.To(files.WriteTSV(out+"/shares", files.SplitByIndex(1))), totals.To(table.Write(w, "totals"))).
		Output(large, files.WriteCSV(out+"/large")).Using(cities, suffix).SplitSize(12 << 10), err
}

func testEveryKindOfPlanDespiteCrashes(t *testing.T) {
	in := File(t, "orders.csv", "amount;shop\n"+strings.Join(lo.Times(3000, func(i int) string {
		return fmt.Sprintf("%d;\"s\n%d\"\n", i, i%7)
	}), ""))
	local, remote, crashes := t.TempDir(), t.TempDir(), t.TempDir()
	cluster := onSpark(t, "everything", in, remote, crashes)
	run := func(out string, options ...job.Option) []any {
		w := lo.Must(table.Open(out + "/warehouse"))
		Script(t, w, "create table totals (shop string, total bigint) clustered by (shop) into 2 buckets; "+
			"create table cities (shop string, city string);"+
			Upload(t, "cities", "\"s\n1\",Oslo")+"add file '"+File(t, "suffix", "!")+"'")
		result, err := job.Run(t.Context(), lo.Must(everything([]string{in, out, ""})), options...)
		OK(t, err)
		figures := lo.Map(result.Stages, func(s job.Stage, _ int) string {
			return fmt.Sprint(s.Tasks, s.TasksDone, s.RecordsIn, s.RecordsOut, s.Groups)
		})
		return []any{
			Tree(t, out+"/shares"), Tree(t, out+"/large"), Tree(t, out+"/behind"), Script(t, w, "read totals"),
			len(Tree(t, out+"/warehouse")), result.Counters, figures,
		}
	}
	Equal(t, run(remote, cluster), run(local))
	Equal(t, Tree(t, crashes), map[string]string{"worker/": "", "executor/": ""})
}

var errOurs = errors.New("our own error")

// trouble takes an input, an output and what its second task does.
func trouble(args []string) (pipeline.Pipeline, error) {
	return pipeline.From(files.ReadLines(args[0])).
		AddMapper(stage.MapFunc(func(c *stage.Context[int64, string], at int64, line string) error {
			c.Counter("env", os.Getenv("GREETING")).Add(1)
			if c.TaskIndex() == 0 {
				return c.Emit(at, line)
			} else if args[2] == "hang" {
				<-c.Context().Done()
			}
			return errOurs
		})).Named(args[2]).To(files.WriteTSV(args[1])).SplitSize(2), nil
}

func TestErrorsComeBackAsThemselvesAndAnotherPlanIsRefused(t *testing.T) {
	args := []string{File(t, "in.txt", "a\nb\n"), t.TempDir(), "fail"}
	_, err := job.Run(t.Context(), lo.Must(trouble(args)), onSpark(t, "trouble", args...))
	Equal(t, []any{errors.Is(err, errOurs), err.Error()}, []any{true, lo.T2(job.Run(t.Context(), lo.Must(trouble(args)))).B.Error()})
	_, err = job.Run(t.Context(), lo.Must(trouble(args)), onSpark(t, "trouble", args[0], args[1], "other"))
	Fails(t, err, "plan differs", "other")
	Equal(t, Tree(t, args[1]), nil)
}

func TestProgressShowsUntilTheJobIsKilled(t *testing.T) {
	args := []string{File(t, "in.txt", "a\nb\n"), t.TempDir(), "hang"}
	running, err := job.Submit(t.Context(), lo.Must(trouble(args)), onSpark(t, "trouble", args...))
	OK(t, err)
	for running.Snapshot().Stages[0].TasksDone == 0 && !running.IsComplete() {
		time.Sleep(50 * time.Millisecond)
	}
	running.Kill()
	result, err := running.Wait()
	Equal(t, []any{fmt.Sprint(err), result.Engine, result.Counters["env"]}, []any{
		job.ErrKilled.Error(), "spark", map[string]int64{"a = \\é\n#": 1},
	})
	Equal(t, Tree(t, args[1]), nil)
}

func TestWhatCannotWorkIsRefusedBeforeAnythingStarts(t *testing.T) {
	_, err := job.Submit(t.Context(), pipeline.From(pipeline.Slice([]int{1})).To(pipeline.Into(new([]pipeline.Pair[int64, int]))),
		spark.Use(spark.Config{Pipeline: "p", Submit: "no-such-submit"}))
	Fails(t, err, "the source exists only in this process", "the sink exists only in this process", "spark-submit was not found")
}

func TestASparkThatDiesIsQuoted(t *testing.T) {
	submit := File(t, "spark-submit", "#!/bin/sh\necho no Java here >&2\nexit 1")
	OK(t, os.Chmod(submit, 0o700))
	_, err := job.Run(t.Context(), lo.Must(trouble([]string{submit, t.TempDir(), ""})),
		spark.Use(spark.Config{Pipeline: "trouble", Submit: submit}))
	Fails(t, err, "ended early", "no Java here")
}
