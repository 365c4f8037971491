package engine_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/table"
)

func copying(in string, sink pipeline.Sink, options ...files.Option) pipeline.Pipeline {
	return op.Values(pipeline.From(files.ReadLines(in, options...))).To(sink)
}

func linesIn(t *testing.T, source pipeline.Source[string]) []string {
	return lo.Map(lo.Must(job.Collect(t.Context(), pipeline.From(source))), func(p pipeline.Pair[int64, string], _ int) string {
		return p.Value
	})
}

func TestOfTwinsWithOneKeyOneCommits(t *testing.T) {
	w, in, dir := Warehouse(t, "create table t (s string); create table u (s string)"), File(t, "in", "a\n"), t.TempDir()
	for source, sink := range map[*pipeline.Source[string]]pipeline.Sink{
		new(files.ReadLines(dir + "/new")):      files.WriteLines(dir + "/new"),
		new(files.ReadLines(dir + "/appended")): files.WriteLines(dir+"/appended", files.Append()),
		new(table.Read[string](w, "t")):         table.Write(w, "t", table.Append()),
		new(table.Read[string](w, "u")):         table.Write(w, "u", table.Append()),
	} {
		var twins errgroup.Group
		results := make([]*job.Result, 4)
		for i := range results {
			twins.Go(func() (err error) {
				results[i], err = job.Run(t.Context(), copying(in, sink), job.IdempotencyKey("k"))
				return err
			})
		}
		OK(t, twins.Wait())
		results = append(results, lo.Must(job.Run(t.Context(), copying(in+"-gone", sink), job.IdempotencyKey("k"))))
		committed := lo.Filter(results, func(r *job.Result, _ int) bool { return r.Skipped == "" })
		Equal(t, []any{len(committed), linesIn(t, *source), results[4].Skipped, results[4].EarlierID}, []any{
			1, []string{"a"}, job.SkipDuplicate, committed[0].ID,
		})
	}
	Script(t, w, "drop table t; create table t (s string)")
	Equal(t, lo.Must(job.Run(t.Context(), copying(in, table.Write(w, "t")), job.IdempotencyKey("k"))).Skipped, "")
	_, err := job.Run(t.Context(),
		pipeline.Together(copying(in, files.WriteLines(dir+"/new")), copying(in, files.WriteLines(dir+"/other"))), job.IdempotencyKey("k"))
	Fails(t, err, "but not to", "other")
	Fails(t, lo.T2(job.Run(t.Context(), copying(in, pipeline.Discard()), job.IdempotencyKey("k"))).B, "must write files")
}

func TestOnlyNewFilesAreReadAndAChangedOneIsAnError(t *testing.T) {
	in, out := t.TempDir(), t.TempDir()
	run := func(name, text string, options ...files.Option) (*job.Result, error) {
		if name != "" {
			OK(t, os.WriteFile(filepath.Join(in, name), []byte(text), 0o666))
		}
		return job.Run(t.Context(), copying(in, files.WriteLines(out, files.Append()), append(options, files.OnlyNew())...),
			job.Name("nightly"))
	}
	Equal(t, lo.Must(run("", "")).Skipped, job.SkipNothingNew)
	lo.Must(run("b", "1\n"))
	Fails(t, errors.New(lo.Must(run("a", "2\n")).Plan), "read before: 1 of 2 files")
	before := Tree(t, out)
	Equal(t, lo.Must(run("", "")).Skipped, job.SkipNothingNew)
	Equal(t, errors.Is(lo.T2(run("a", "2\n3\n")).B, files.ErrChanged), true)
	Equal(t, lo.Must(run("", "", files.IgnoreChanged())).Skipped, job.SkipNothingNew)
	Equal(t, Tree(t, out), before)
	lo.Must(run("", "", files.RereadChanged()))
	Equal(t, lo.Must(run("", "")).Skipped, job.SkipNothingNew)
	Equal(t, linesIn(t, files.ReadLines(out)), []string{"1", "2", "2", "3"})
	Fails(t, lo.T2(job.Run(t.Context(), copying(in, files.WriteLines(out), files.OnlyNew()))).B, "job.Name")
}

func TestOfTwoIncrementalRunsAtOnceTheLaterConflicts(t *testing.T) {
	in, sink := File(t, "in", "a\n"), files.WriteLines(t.TempDir(), files.Append())
	overtaken := op.Filter(op.Values(pipeline.From(files.ReadLines(in, files.OnlyNew()))), func(string) bool {
		return lo.Must(job.Run(t.Context(), copying(in, sink, files.OnlyNew()), job.Name("n"))).Skipped == ""
	})
	Equal(t, errors.Is(lo.T2(job.Run(t.Context(), overtaken.To(sink), job.Name("n"))).B, job.ErrConflict), true)
}

func TestOnlyNewRowsOfATableAreRead(t *testing.T) {
	w := Warehouse(t, "create table t (s string) partitioned by (day string); create table out (s string)")
	run := func(day, text string, mode table.Option, options ...table.Option) error {
		lo.Must(job.Run(t.Context(), copying(File(t, "in", text), table.Write(w, "t", table.In(table.Partition{"day": day}), mode))))
		rows := op.Values(pipeline.From(table.Read[string](w, "t", append(options, table.OnlyNew())...)))
		return lo.T2(job.Run(t.Context(), rows.To(table.Write(w, "out", table.Append())), job.Name("n"))).B
	}
	OK(t, errors.Join(run("1", "a", table.Option{}), run("2", "b", table.Option{}), run("1", "c", table.Append())))
	Equal(t, errors.Is(run("2", "d", table.Option{}), files.ErrChanged), true)
	OK(t, errors.Join(run("3", "e", table.Option{}, table.IgnoreChanged()), run("2", "f", table.Append(), table.RereadChanged())))
	Equal(t, Script(t, w, "read out"), "a\nb\nc\ne\nd\nf\n")
}
