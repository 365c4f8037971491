// Package filekit holds what tests that read and write files share.
package filekit

import (
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Values returns a source's rows without their positions.
func Values[T any](source pipeline.Source[T]) pipeline.Builder[stage.None, T] {
	return pipeline.AddMapper(pipeline.From(source), stage.NewValuesMapper)
}

// TryRead reads all rows, in splits of a size if that is not 0.
func TryRead[T any](t testing.TB, source pipeline.Source[T], splitSize int64, options ...job.Option) (rows []T, err error) {
	_, err = job.Run(t.Context(), Values(source).To(pipeline.Into(&rows)).SplitSize(splitSize), options...)
	return rows, err
}

// Read is TryRead that must succeed.
func Read[T any](t testing.TB, source pipeline.Source[T]) []T {
	t.Helper()
	rows, err := TryRead(t, source, 1<<20)
	OK(t, err)
	return rows
}

// SinkFunc is a function such as files.WriteCSV.
type SinkFunc func(dir string, options ...files.Option) pipeline.Sink

// Unsynced skips the syncs, which most tests would only wait for.
func Unsynced() job.Option { return OnFS(&HookFS{}) }

// TryWrite runs a job that writes the rows.
func TryWrite[T any](t testing.TB, rows []T, sink pipeline.Sink) error {
	_, err := job.Run(t.Context(), Values(pipeline.Slice(rows)).To(sink), Unsynced())
	return err
}

// Write returns a new folder that holds the rows.
func Write[T any](t testing.TB, rows []T, sink SinkFunc, options ...files.Option) string {
	t.Helper()
	dir := t.TempDir()
	OK(t, TryWrite(t, rows, sink(dir, options...)))
	return dir
}

// DataFiles returns the text of each file in an output that is not mr2's own.
func DataFiles(t testing.TB, dir string) map[string]string {
	return lo.OmitByKeys(Tree(t, dir), []string{"_SUCCESS"})
}

// OnlyFile returns the text of an output's one file.
func OnlyFile(t *testing.T, dir string) string { return lo.Values(DataFiles(t, dir))[0] }
