//go:build unix

package stream_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stream"
)

func sh(script string) []string { return []string{"sh", "-c", script} }

func on(conf stream.Conf, lines ...string) stream.Conf {
	schema := record.MustParse("line:string")
	conf.Inputs = append(conf.Inputs, pipeline.Slice(lo.Map(lines, func(line string, _ int) record.Record {
		return lo.Must(record.Of(schema, line))
	})))
	return conf
}

func run(t *testing.T, conf stream.Conf, options ...job.Option) ([]string, error) {
	var rows []record.Record
	conf.Output = pipeline.Into(&rows)
	_, err := job.Run(t.Context(), conf.Pipeline(), options...)
	return lo.Map(rows, func(r record.Record, _ int) string { return r.At(0).Text() }), err
}

func TestKeyFieldsAndOptionsOrderTheReducersLines(t *testing.T) {
	got, err := run(t, on(stream.Conf{Mapper: []string{"cat"}, Reducer: []string{"cat"}, Reducers: 1, Settings: map[string]string{
		"stream.num.map.output.key.fields": "2", "stream.map.output.key.options": "1,2nr", "num.key.fields.for.partition": "1",
	}}, "b\t9\tx\ty", "b\t10\tz", "a", "b\t9\tlater"))
	OK(t, err)
	Equal(t, got, []string{"a\t", "b\t10\tz", "b\t9\tx\ty", "b\t9\tlater"})
}

func TestMuchInputAndOutputDoNotDeadlock(t *testing.T) {
	lines := lo.Times(100_000, func(i int) string { return fmt.Sprint("line ", i) })
	for script, want := range map[string]int{
		"sed p":                      200_000,
		"head -n 3":                  3,
		"seq 200000; cat >/dev/null": 200_000,
		"printf $my_name":            1,
	} {
		got, err := run(t, on(stream.Conf{Mapper: sh(script), Settings: map[string]string{"my.name": "x"}}, lines...))
		OK(t, err)
		Equal(t, len(got), want)
	}
}

func TestAFailureShowsTheEndOfStandardError(t *testing.T) {
	conf := on(stream.Conf{Mapper: sh("seq 10000 >&2; sleep 60 & printf 'no luck' >&2; exit 3")}, "a")
	_, err := run(t, conf)
	Fails(t, err, `stage "mapper"`, "exit status 3", "10000\nno luck")
	conf.Settings = map[string]string{"stream.non.zero.exit.is.failure": "false"}
	_, err = run(t, conf)
	OK(t, err)
	_, err = run(t, on(stream.Conf{Mapper: []string{"no-such-command"}}, "a"))
	Fails(t, err, "no-such-command", "not found")
	_, err = run(t, on(stream.Conf{Mapper: []string{"cat"}}, "two\nlines"))
	Fails(t, err, `column "line"`, "line break")
}

func TestFinalLinesMustFitTheOutput(t *testing.T) {
	write := func(behaviour string, lines ...string) (map[string]string, error) {
		out := t.TempDir()
		_, err := job.Run(t.Context(), on(stream.Conf{
			Mapper: []string{"cat"}, Output: files.WriteTSV(out, files.Schema("s:string,n:bigint")),
			Settings: map[string]string{"stream.bad.data.behavior": behaviour},
		}, lines...).Pipeline())
		return Tree(t, out), err
	}
	_, err := write("strict", "a\t1", "b")
	Fails(t, err, "line 2 from cat", "found 1 fields")
	_, err = write("strict", "a\tx")
	Fails(t, err, `column "n"`, `found "x"`)
	tree, err := write("lenient", "a\tx", "\t")
	OK(t, err)
	Equal(t, tree["part-00000.tsv"], "a\t\\N\n\t\\N\n")
}

func TestKillingEndsTheCommandsChildren(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	OK(t, syscall.Mkfifo(fifo, 0o600))
	running, err := job.Submit(t.Context(), on(stream.Conf{
		Mapper: sh(`sleep 600 >"$FIFO" & wait`),
		Env:    []string{"FIFO=" + fifo},
		Output: pipeline.Discard(),
	}).Pipeline())
	OK(t, err)
	child, err := os.Open(fifo)
	OK(t, err)
	running.Kill()
	_, err = running.Wait()
	Equal(t, errors.Is(err, job.ErrKilled), true)
	_, err = io.ReadAll(child) // It ends when the child does.
	OK(t, errors.Join(err, child.Close()))
}
