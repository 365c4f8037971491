package dataset_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// load appends what is new in an inbox to a folder, and returns all of that folder's lines.
func load(t *testing.T, inbox, out string, each func(line string)) ([]string, error) {
	lines := op.Map(pipeline.From(files.ReadLines(inbox, files.OnlyNew())), func(line string) string {
		each(line)
		return line
	})
	_, err := job.Run(t.Context(), lines.To(files.WriteLines(out, files.Append())), job.Name("nightly"))
	if err != nil {
		return nil, err
	}
	return Read(t, files.ReadLines(out)), nil
}

func TestAMovedInputIsNotNewButItsNamesakeIs(t *testing.T) {
	root := Folder(t, map[string]string{"project/inbox/a.txt": "1\n"})
	loaded := func(project string) []string {
		return lo.Must(load(t, filepath.Join(root, project, "inbox"), filepath.Join(root, project, "out"), func(string) {}))
	}
	Equal(t, loaded("project"), []string{"1"})
	OK(t, os.Rename(root+"/project", root+"/moved"))
	Equal(t, loaded("moved"), []string{"1"})

	file := root + "/moved/inbox/a.txt"
	OK(t, errors.Join(os.Mkdir(root+"/moved/inbox/done", 0o777), os.Rename(file, root+"/moved/inbox/done/a.txt")))
	Equal(t, loaded("moved"), []string{"1"})
	OK(t, errors.Join(os.WriteFile(file, []byte("1\n"), 0o666), os.Chtimes(file, time.Time{}, time.Now().AddDate(0, 0, 1))))
	Equal(t, loaded("moved"), []string{"1", "1"})
}

func TestFilesOfOneSizeAndTimeAreToldApart(t *testing.T) {
	for seed := range uint64(5) {
		random, inbox, out := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), t.TempDir()
		var delivered []string
		path := func(i int) string { return fmt.Sprint(inbox, "/", i) }
		for range 10 {
			// Some files move up a chain of names, and a new one takes the first of those, as logs are rotated.
			free := len(delivered)
			for _, i := range random.Perm(len(delivered))[:random.IntN(len(delivered)+1)] {
				OK(t, os.Rename(path(i), path(free)))
				free = i
			}
			delivered = append(delivered, fmt.Sprint(len(delivered)))
			OK(t, os.WriteFile(path(free), []byte(lo.LastOrEmpty(delivered)+"\n"), 0o666))
			OK(t, os.Chtimes(path(free), time.Time{}, time.Unix(1e9, 0)))
			Equal(t, slices.Sorted(slices.Values(lo.Must(load(t, inbox, out, func(string) {})))), delivered)
		}
	}
}

func TestAnInputThatIsRewrittenWithItsSizeAndTimeHasChanged(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("this system does not tell when a file was touched")
	}
	inbox, out := t.TempDir(), t.TempDir()
	loadWith := func(text string) ([]string, error) {
		time.Sleep(20 * time.Millisecond) // The system's clock for files ticks slowly.
		OK(t, errors.Join(os.WriteFile(inbox+"/a.txt", []byte(text), 0o666), os.Chtimes(inbox+"/a.txt", time.Time{}, time.Unix(1e9, 0))))
		return load(t, inbox, out, func(string) {})
	}
	Equal(t, lo.Must(loadWith("1\n")), []string{"1"})
	Fails(t, lo.T2(loadWith("2\n")).B, "a.txt", "restore it with its time")
	Equal(t, lo.Must(loadWith("1\n")), []string{"1"})

	// A folder that takes the inbox's place leaves its files untouched, and older than the last run.
	other := Folder(t, map[string]string{"a.txt": "3\n"})
	OK(t, os.Chtimes(other+"/a.txt", time.Time{}, time.Unix(1e9, 0)))
	OK(t, os.WriteFile(inbox+"/b.txt", nil, 0o666))
	Equal(t, lo.Must(loadWith("1\n")), []string{"1"})
	OK(t, errors.Join(os.RemoveAll(inbox), os.Rename(other, inbox)))
	Fails(t, lo.T2(load(t, inbox, out, func(string) {})).B, "a.txt", "has changed")
}

func TestNothingOfAFileThatGrowsIsCommitted(t *testing.T) {
	inbox, out := Folder(t, map[string]string{"a.txt": "12"}), t.TempDir()
	_, err := load(t, inbox, out, func(string) { OK(t, os.WriteFile(inbox+"/a.txt", []byte("12345\n"), 0o666)) })
	Fails(t, err, "a.txt", "run it again when the file is complete")
	Equal(t, lo.Must(load(t, inbox, out, func(string) {})), []string{"12345"})
}

func TestAnEmptyFileIsWrittenOnlyForAnEmptyOutputOrAFixedCount(t *testing.T) {
	written := func(dir string, b pipeline.Builder[int64, int], options ...files.Option) []string {
		lo.Must(job.Run(t.Context(), b.To(files.WriteTSV(dir, options...)).SplitSize(64)))
		return names(t, dir)
	}
	equalTo := func(n int) pipeline.Builder[int64, int] {
		return op.Filter(pipeline.From(pipeline.Slice(lo.Range(5))), func(i int) bool { return i == n })
	}
	dir := t.TempDir()
	Equal(t, written(dir, equalTo(3)), []string{"part-00003.tsv"})
	Equal(t, written(dir, equalTo(9), files.Append()), []string{"part-00003.tsv"})
	Equal(t, written(dir, equalTo(9), files.Overwrite()), []string{"part-00000.tsv"})
	Equal(t, len(written(t.TempDir(), equalTo(3).Reducers(4).AddReducer(stage.NewIdentityReducer))), 4)
}

func TestManyTinyFilesAreCopiedToFew(t *testing.T) {
	in, out := Folder(t, lo.Associate(lo.Range(500), func(i int) (string, string) {
		return fmt.Sprintf("%03d", i), fmt.Sprintln(i)
	})), t.TempDir()
	lo.Must(job.Run(t.Context(), pipeline.From(files.ReadTSV[int](in)).To(files.WriteTSV(out))))
	Equal(t, []any{len(names(t, out)), Read(t, files.ReadTSV[int](out))}, []any{4, lo.Range(500)})
}

func TestARaggedRowIsNotTakenForAnotherLayout(t *testing.T) {
	type row struct {
		ID int64
		N  sql.NullInt64
	}
	Fails(t, lo.T2(TryRead(t, files.ReadCSV[row](File(t, "a.csv", "1,5\n2,7,0\n")), 1<<20)).B, "a.csv, line 2")
}
