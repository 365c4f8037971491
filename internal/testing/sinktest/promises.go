package sinktest

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
)

// afterWritingA4 is what each mode makes of the seed and the row a4.
func afterWritingA4(mode Mode) string {
	return map[Mode]string{Append: seedRows + " a4", Upsert: seedRows + " a4", Replace: "a4", ReplacePartitions: "a4 b3"}[mode]
}

func modeReplacesWhatItSays(t trial) {
	t.seed()
	OK(t, t.write(t.mode, "a4"))
	t.has(afterWritingA4(t.mode))
}

var errBroken = errors.New("it broke")

// unprepared is a sink that takes all rows and then refuses to commit.
type unprepared struct{}

func (u unprepared) NewWriter(context.Context, int) (pipeline.Writer[stage.None, Row], error) {
	return u, nil
}
func (unprepared) Write(stage.None, Row) error   { return nil }
func (unprepared) Close() error                  { return nil }
func (unprepared) Prepare(context.Context) error { return errBroken }
func (unprepared) Commit(context.Context) error  { return nil }
func (unprepared) Abort(context.Context) error   { return nil }

func failedJobChangesNothing(t trial) {
	t.seed()
	key, rows := job.IdempotencyKey("k"), from(parseRows("a5 c6"))
	panicking := op.Filter(rows, func(r Row) bool {
		if r.ID == 6 {
			panic(errBroken)
		}
		return true
	})
	Fails(t, t.run(panicking.To(t.output.Write(t.mode)), key), errBroken.Error())
	t.has(seedRows)

	other := pipeline.NewSink("other", func(context.Context) (pipeline.Transaction[stage.None, Row], error) { return unprepared{}, nil })
	Fails(t, t.run(pipeline.Together(rows.To(t.output.Write(t.mode)), rows.To(other)), key), errBroken.Error())
	t.has(seedRows)

	OK(t, t.write(t.mode, "a4", key))
	t.has(afterWritingA4(t.mode))
}

// rewrite writes the output's rows back without a1. Another job commits once it has begun to read.
func (t trial) rewrite(other func() error) error {
	other = sync.OnceValue(other)
	rows := op.Filter(t.ownRows(), func(r Row) bool { return other() == nil && r.ID != 1 })
	err := t.run(rows.To(t.output.Write(t.mode)))
	OK(t, other())
	return err
}

func (t trial) isConflict(err error) {
	t.Helper()
	if !errors.Is(err, job.ErrConflict) {
		t.Fatalf("got %v, want job.ErrConflict", err)
	}
}

func rewritingAfterAnAppendConflicts(t trial) {
	t.seed()
	t.isConflict(t.rewrite(func() error { return t.write(Append, "a4") }))
	t.has(seedRows + " a4")
	OK(t, t.rewrite(func() error { return nil }))
	t.has("a2 a4 b3")
}

// The number of rows stays the same.
func rewritingAfterAnUpdateConflicts(t trial) {
	t.seed()
	t.isConflict(t.rewrite(func() error { return t.write(Replace, "a1 a5 b3") }))
	t.has("a1 a5 b3")
}

func appendConflictsWithNothing(t trial) {
	t.seed()
	other := sync.OnceValue(func() error { return t.write(Append, "a4") })
	rows := op.Filter(t.ownRows(), func(r Row) bool { return other() == nil && r.ID == 1 })
	OK(t, t.run(rows.To(t.output.Write(Append))))
	t.has(seedRows + " a4 a1")
}

func keyCommitsOnce(t trial) {
	t.seed()
	OK(t, t.write(t.mode, "a4", job.IdempotencyKey("first")))
	OK(t, t.write(t.mode, "a5", job.IdempotencyKey("first")))
	t.has(afterWritingA4(t.mode))

	OK(t, t.write(Replace, "c6", job.IdempotencyKey("second")))
	OK(t, t.write(t.mode, "a7", job.IdempotencyKey("first")))
	t.has("c6")
}

func oneTwinCommits(t trial) {
	t.seed()
	var twins errgroup.Group
	for range 3 {
		twins.Go(func() error { return t.write(t.mode, "a4", job.IdempotencyKey("k")) })
	}
	OK(t, twins.Wait())
	t.has(afterWritingA4(t.mode))
}

// deliver puts a file of rows in a folder.
func (t trial) deliver(inbox, words string) {
	var lines []byte
	for _, row := range parseRows(words) {
		line, err := json.Marshal(row)
		OK(t, err)
		lines = append(append(lines, line...), '\n')
	}
	OK(t, os.WriteFile(filepath.Join(inbox, words+".json"), lines, 0o666))
}

func newRows(inbox string) pipeline.Builder[stage.None, Row] {
	return op.Values(pipeline.From(files.ReadJSON[Row](inbox, files.OnlyNew())))
}

func (t trial) load(inbox string) error {
	return t.run(newRows(inbox).To(t.output.Write(t.mode)), job.Name("nightly"))
}

func eachInputCountsOnce(t trial) {
	inbox := t.TempDir()
	t.deliver(inbox, "a1 a2")
	OK(t, t.load(inbox))
	OK(t, t.load(inbox))
	t.deliver(inbox, "b3")
	OK(t, t.load(inbox))
	t.has(seedRows)

	t.deliver(inbox, "a4")
	other := sync.OnceValue(func() error { return t.load(inbox) })
	overtaken := op.Filter(newRows(inbox), func(Row) bool { return other() == nil })
	t.isConflict(t.run(overtaken.To(t.output.Write(t.mode)), job.Name("nightly")))
	t.has(seedRows + " a4")
}

// The job is refused, and then the file is still new to one that appends.
func lateFileRemovesNoRows(t trial) {
	inbox := t.TempDir()
	t.deliver(inbox, seedRows)
	OK(t, t.load(inbox))
	t.deliver(inbox, "a4")
	Fails(t, t.load(inbox), "only new input")
	t.has(seedRows)

	t.mode = Append
	OK(t, t.load(inbox))
	t.has(seedRows + " a4")
}

func newFileFillsNewPartition(t trial) {
	inbox := t.TempDir()
	for _, words := range []string{"a1 a2", "b3"} {
		t.deliver(inbox, words)
		OK(t, t.load(inbox))
	}
	t.has(seedRows)
}

func emptiedPartitionDoesNotStayUnasked(t trial) {
	t.seed()
	keep := func(id int64, options ...job.Option) error {
		rows := op.Filter(t.ownRows(), func(r Row) bool { return r.ID == id })
		return t.run(rows.To(t.output.Write(t.mode)), options...)
	}
	Fails(t, keep(1), "=b", "DropUnwritten", "KeepUnwritten")
	t.has(seedRows)
	OK(t, keep(1, job.KeepUnwritten()))
	t.has("a1 b3")
	OK(t, keep(1, job.DropUnwritten()))
	t.has("a1")
}

func (t trial) namesColumn(err error, column string) {
	t.Helper()
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), column) {
		t.Fatalf("got %v, want an error that names the column %s", err, column)
	}
}

func narrowerStructRemovesNoColumn(t trial) {
	t.seed()
	rows := op.Values(pipeline.From(t.output.ReadNarrow()))
	t.namesColumn(t.run(rows.To(t.output.Write(t.mode))), "note")
	t.has(seedRows)
}

func misfitIsAnError(t trial) {
	t.seed()
	rows := parseRows("a4 a5")
	rows[1].Amount = scalar.NewDecimal(1234567890123456789, 19) // It has too many digits for a float and for a DECIMAL of no stated size.
	t.namesColumn(t.run(from(rows).To(t.output.Write(t.mode))), "amount")
	t.has(seedRows)
}
