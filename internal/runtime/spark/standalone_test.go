//go:build unix

package spark_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// standalone starts a master and two workers on loopback, for the jobs of this test.
func standalone(t *testing.T) {
	onSpark(t, "")
	listener := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().(*net.TCPAddr)
	OK(t, listener.Close())
	start := func(class string, args ...string) {
		daemon := exec.Command(filepath.Join(os.Getenv("SPARK_HOME"), "bin", "spark-class"), append([]string{
			"org.apache.spark.deploy." + class, "--webui-port", "0",
		}, args...)...)
		daemon.Env = append(os.Environ(), "SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false")
		daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		OK(t, daemon.Start())
		t.Cleanup(func() { _, _ = syscall.Kill(-daemon.Process.Pid, syscall.SIGKILL), daemon.Wait() })
	}
	start("master.Master", "--host", "127.0.0.1", "--port", strconv.Itoa(address.Port))
	OK(t, lo.T3(lo.AttemptWithDelay(600, 100*time.Millisecond, func(int, time.Duration) error {
		connection, err := net.Dial("tcp", address.String())
		if err != nil {
			return err
		}
		return connection.Close()
	})).C)
	for _, host := range []string{"127.0.0.1", "localhost"} { // Spark speculates only on another host.
		start("worker.Worker", "--host", host, "--cores", "1", "--memory", "1g", "--work-dir", t.TempDir(), "spark://"+address.String())
	}
	t.Setenv("MR2_TEST_SPARK", "spark://"+address.String())
}

func TestOnAStandaloneCluster(t *testing.T) {
	standalone(t)
	t.Run("every kind of plan gives the local result despite crashes", testEveryKindOfPlanDespiteCrashes)
	t.Run("workers last, and that of a killed attempt does not", func(t *testing.T) {
		args := []string{File(t, "in.txt", "a\nb\nc\nd\ne\nf\ng\nh\n"), t.TempDir(), t.TempDir()}
		result, err := job.Run(t.Context(), lo.Must(straggler(args)), onSpark(t, "straggler", args...))
		OK(t, err)
		Equal(t, []any{len(result.Counters["workers"]) <= 2, Tree(t, args[1])["part-00000.tsv"]}, []any{true, "true\n"})
	})
}

// straggler has an attempt that never ends by itself. Its reducer writes whether that attempt's process has.
func straggler(args []string) (pipeline.Pipeline, error) {
	note := filepath.Join(args[2], "pid")
	rows := pipeline.AddMapper(pipeline.From(files.ReadLines(args[0])),
		stage.MapFunc(func(c *stage.Context[int, int], _ int64, line string) error {
			c.Counter("workers", strconv.Itoa(os.Getpid())).Add(1)
			if line == "h" && once(args[2], "stuck") {
				lo.Must0(os.WriteFile(note, fmt.Append(nil, os.Getpid()), 0o666))
				time.Sleep(time.Hour)
			}
			return c.Emit(0, 0)
		}))
	return pipeline.AddReducer(rows, stage.ReduceFunc(func(c *stage.Context[stage.None, bool], _ int, _ *stage.Values[int, int]) error {
		pid := lo.Must(strconv.Atoi(string(lo.Must(os.ReadFile(note)))))
		_, _, hasEnded := lo.WaitFor(func(int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }, time.Minute,
			50*time.Millisecond)
		return c.Emit(stage.None{}, hasEnded)
	})).To(files.WriteTSV(args[1])).SplitSize(2), nil
}
