package dataset_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestMain(m *testing.M) { Main(m, "500") }

func TestAnyValueIsOneVisibleFolderAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
			"null", "NULL", "..", "_a", "a/b", "%41", "__HIVE_DEFAULT_PARTITION__",
		}))
		want := task.PartitionValue{Column: "c" + text.Draw(t, "column"), Value: text.Draw(t, "value")}
		for _, name := range []string{dataset.HiveName(want), dataset.PlainName(want)} {
			Equal(t, filepath.IsLocal(name) && filepath.Base(name) == name && !dataset.IsHidden(name), true)
		}
		Equal(t, dataset.PartitionOf(dataset.HiveName(want)), []task.PartitionValue{want})
	})
}

func TestAListingIsInOrderAndAReplacedFileIsRefused(t *testing.T) {
	job, dir := NewJob(t, 1<<20), Folder(t, map[string]string{"b": "1", "a/z": "22", "_hidden": "", ".git/x": ""})
	listed := lo.Must(dataset.List(job, []string{dir}))
	Equal(t, lo.Map(listed, func(f dataset.File, _ int) int64 { return f.Size }), []int64{2, 1})
	OK(t, os.Rename(listed[0].Path, listed[1].Path))
	Fails(t, lo.T2(listed[1].Open(job.FS)).B, "was replaced")
	Fails(t, lo.T2(dataset.List(job, []string{dir + "/*.csv"})).B, "names no input files")
}
