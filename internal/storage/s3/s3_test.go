package s3_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/storage"
	s3store "github.com/mr2/mr2/internal/storage/s3"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/s3"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func place(t *testing.T) string {
	if os.Getenv("MR2_TEST_S3") == "" {
		t.Skip("it needs an S3 server: run it under .ci/cluster")
	}
	return os.Getenv("MR2_TEST_S3") + "/" + rand.Text()
}

// leftovers lists the objects and unfinished uploads below dir, as any client sees them.
func leftovers(t *testing.T, dir string) (names []string) {
	client := awss3.NewFromConfig(lo.Must(config.LoadDefaultConfig(t.Context())), func(o *awss3.Options) { o.UsePathStyle = true })
	bucket, key := storage.SplitObject(dir)
	for _, o := range lo.Must(client.ListObjectsV2(t.Context(), &awss3.ListObjectsV2Input{Bucket: &bucket, Prefix: new(key + "/")})).
		Contents {
		names = append(names, (*o.Key)[len(key)+1:])
	}
	for _, u := range lo.Must(client.ListMultipartUploads(t.Context(),
		&awss3.ListMultipartUploadsInput{Bucket: &bucket, Prefix: new(key + "/")})).Uploads {
		names = append(names, "upload of "+*u.Key)
	}
	slices.Sort(names)
	return names
}

func values[T any](source pipeline.Source[T]) pipeline.Builder[stage.None, T] {
	return pipeline.AddMapper(pipeline.From(source), stage.NewValuesMapper)
}

func write(t *testing.T, sink pipeline.Sink, lines ...string) error {
	return lo.T2(job.Run(t.Context(), values(pipeline.Slice(lines)).To(sink), job.Storage(s3.Storage()))).B
}

func read(t *testing.T, store pipeline.Storage, source pipeline.Source[string]) (lines []string) {
	t.Helper()
	OK(t, lo.T2(job.Run(t.Context(), values(source).To(pipeline.Into(&lines)), job.Storage(store))).B)
	return lines
}

func TestAnObjectPathNeedsTheStorage(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := job.Run(t.Context(), pipeline.From(pipeline.Slice([]int{1})).To(files.WriteTSV("s3://bucket/out")))
	Fails(t, err, "s3://bucket/out", "s3.Storage()")
	Equal(t, Tree(t, "."), nil)
}

func TestTheFourModes(t *testing.T) {
	out := place(t)
	split := func(options ...files.Option) pipeline.Sink {
		return files.WriteLines(out, append(options, files.SplitByIndex(0))...)
	}
	OK(t, write(t, split(), "a", "b+ c/é"))
	Equal(t, errors.Is(write(t, split(), "x"), files.ErrExists), true)
	OK(t, write(t, split(files.Append()), "a", "d"))
	OK(t, write(t, split(files.OverwritePartitions()), "d", "d"))
	Equal(t, leftovers(t, out), []string{"_SUCCESS", "a/a-0000", "a/a-0001", "b+ c%2Fé/b+ c%2Fé-0000", "d/d-0000"})
	Equal(t, read(t, s3.Storage(), files.ReadLines(out+"/[b-d]*")), []string{"b+ c/é", "d", "d"})
	OK(t, write(t, split(files.Overwrite()), "e"))
	Equal(t, leftovers(t, out), []string{"_SUCCESS", "e/e-0000"})
}

func TestLargeObjectsAndLongListings(t *testing.T) {
	out := place(t)
	long := lo.Times(40_000, func(i int) string { return fmt.Sprintf("%01000d", i) })
	OK(t, write(t, files.WriteLines(out+"/large"), long...))
	Equal(t, slices.Equal(read(t, s3.Storage(), files.ReadLines(out+"/large")), long), true)
	Fails(t, write(t, files.WriteLines(out+"/failed"), append(long, "two\nlines")...), "line break")
	Equal(t, leftovers(t, out), []string{"large/_SUCCESS", "large/part-00000.txt"})

	store, many := s3store.New(time.Minute), lo.Times(1100, func(i int) string { return fmt.Sprintf("%04d", i) })
	for _, name := range many {
		OK(t, storage.WriteFile(store, out+"/many/"+name, []byte(name)))
	}
	Equal(t, read(t, s3.Storage(), files.ReadLines(out+"/many")), many)
}

func TestAWarehouseKeepsItsSnapshotsAndLosesNoAppend(t *testing.T) {
	dir := place(t)
	w := lo.Must(table.OpenIn(s3.Storage(), dir))
	Script(t, w, "create table t (s string) partitioned by (p string)")
	first := table.In(table.Partition{"p": "a/b"})
	errs := make([]error, 4)
	var jobs sync.WaitGroup
	for i := range errs {
		jobs.Go(func() { errs[i] = write(t, table.Write(w, "t", first, table.Append()), strconv.Itoa(i)) })
	}
	jobs.Wait()
	OK(t, errors.Join(errs...))
	replace := sync.OnceValue(func() error { return write(t, table.Write(w, "t", first), "new") })
	seen, err := job.Collect(t.Context(), pipeline.AddMapper(pipeline.From(table.Read[string](w, "t")),
		stage.MapFunc(func(c *stage.Context[string, int], _ int64, s string) error {
			return errors.Join(replace(), c.Emit(s, 0))
		})), job.Workers(1))
	OK(t, err)
	Equal(t, len(seen), 4)
	Equal(t, Script(t, w, "read t; drop table t"), "new,a/b\n")
	Equal(t, leftovers(t, dir), nil)
}

func TestWrongCredentialsAreNamedAndNotShown(t *testing.T) {
	out := place(t)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
	err := write(t, files.WriteLines(out), "a")
	Fails(t, err, out, "check the credentials")
	Equal(t, strings.Contains(err.Error(), "wrong-secret"), false)
}

// dying is a store whose process dies before one of its changes: none after it happens, and its locks are gone.
type dying struct {
	storage.ObjectStore
	left *atomic.Int64
}

func (d dying) change(change func() error) error {
	if d.left.Add(-1) < 0 {
		return errors.New("the process has died")
	}
	return change()
}

func (d dying) For(context.Context, string) storage.ObjectStore { return d }
func (d dying) Lasting() storage.ObjectStore                    { return d }
func (d dying) Copy(from, to string) error {
	return d.change(func() error { return d.ObjectStore.Copy(from, to) })
}
func (d dying) Complete(name string, u storage.Upload) error {
	return d.change(func() error { return d.ObjectStore.Complete(name, u) })
}
func (d dying) Abort(name string, u storage.Upload) error {
	return d.change(func() error { return d.ObjectStore.Abort(name, u) })
}
func (d dying) Begin(name string) (w storage.UploadWriter, _ error) {
	err := d.change(func() (err error) {
		w, err = d.ObjectStore.Begin(name)
		return err
	})
	return w, err
}
func (d dying) Remove(name string) error {
	return d.change(func() error { return d.ObjectStore.Remove(name) })
}
func (d dying) RemoveAll(name string) error {
	return d.change(func() error { return d.ObjectStore.RemoveAll(name) })
}

func (d dying) Swap(name string, before, after []byte) error {
	return d.change(func() error { return d.ObjectStore.Swap(name, before, after) })
}

func (d dying) Create(name string) (w storage.Writer, _ error) {
	err := d.change(func() (err error) {
		w, err = d.ObjectStore.Create(name)
		return err
	})
	return w, err
}

func TestDyingAtEveryChangeLeavesAllOldOrAllNew(t *testing.T) {
	dir, local, living := place(t), t.TempDir(), s3.Storage()
	w := lo.Must(table.OpenIn(living, dir+"/warehouse"))
	Script(t, w, "create table t (s string)")
	run := func(store pipeline.Storage, version string) error {
		rows := values(pipeline.Slice([]string{version}))
		return lo.T2(job.Run(t.Context(), pipeline.Together(
			rows.To(files.WriteLines(local, files.Overwrite())), rows.To(files.WriteLines(dir+"/out", files.Overwrite())),
			rows.To(table.Write(w, "t")),
		), job.Storage(store))).B
	}
	OK(t, run(living, "0"))
	outcomes := map[bool]int{}
	for step, before, left := 1, "0", new(atomic.Int64); left.Load() <= 0; step++ {
		left.Store(int64(step - 1))
		err := run(pipeline.Storage(opaque.Wrap[storage.ObjectStore](dying{opaque.Open(living), left})), strconv.Itoa(step))
		sources := []pipeline.Source[string]{files.ReadLines(local), files.ReadLines(dir + "/out"), table.Read[string](w, "t")}
		found := lo.FlatMap([]int{step, step + 1, step + 2}, func(i, _ int) []string { return read(t, living, sources[i%3]) })
		isNew := found[0] != before || err == nil
		before = lo.Ternary(isNew, strconv.Itoa(step), before)
		Equal(t, found, []string{before, before, before})
		outcomes[isNew]++
	}
	t.Logf("%d deaths left the old outputs and %d the new", outcomes[false], outcomes[true])
	Equal(t, min(outcomes[false], outcomes[true]) > 3, true)
	// One death fell between the beginning of an upload and its note. That upload has no bytes.
	Equal(t, leftovers(t, dir+"/out"), []string{
		"_SUCCESS", "part-00000.txt", "upload of " + lo.T2(storage.SplitObject(dir)).B + "/out/part-00000.txt",
	})
}

func TestADeadJobsLockLapsesAndItsUploadIsAborted(t *testing.T) {
	out, store := place(t), s3store.New(3*time.Second)
	work := out + "/.mr2/20240131T000000-aaaaaaaaaa"
	OK(t, storage.WriteFile(store, work+"/.mr2-lock", nil))
	abandoned := lo.Must(store.Create(work + "/new/part-00000.txt"))
	OK(t, lo.T2(abandoned.Write(make([]byte, 17<<20))).B)
	live := lo.Must(store.Lock(t.Context(), out+"-live"))
	for lock := io.Closer(nil); lock == nil; time.Sleep(100 * time.Millisecond) {
		if lock = lo.Must(store.TryLock(work)); lock != nil {
			OK(t, lock.Close())
		}
	}
	Equal(t, lo.Must(store.TryLock(out+"-live")), nil)
	OK(t, errors.Join(live.Close(), storage.WriteFile(store, work+"/new/done", nil)))
	Equal(t, len(leftovers(t, out)), 2)
	OK(t, write(t, files.WriteLines(out), "a"))
	Equal(t, leftovers(t, out), []string{"_SUCCESS", "part-00000.txt"})
}

func TestAManifestOfVersion1IsCarriedOut(t *testing.T) {
	out, store := place(t), s3store.New(time.Minute)
	for name, content := range Tree(t, "testdata/manifest-1") {
		OK(t, storage.WriteFile(store, out+"/"+name, []byte(content)))
	}
	Equal(t, read(t, s3.Storage(), files.ReadLines(out)), []string{"new"})
	Equal(t, leftovers(t, out), []string{"_SUCCESS", "part-00001.txt"})
}

func TestARetriedTaskWritesEachRowOnce(t *testing.T) {
	for _, options := range [][]files.Option{nil, {files.SplitByIndex(0)}} {
		out, failed := place(t), false
		rows := values(pipeline.Slice([]string{"a", "b"})).
			AddMapper(stage.MapFunc(func(c *stage.Context[stage.None, string], _ stage.None, row string) error {
				if row == "b" && !failed {
					failed = true
					return io.EOF
				}
				return c.Emit(stage.None{}, row)
			}))
		OK(t, lo.T2(job.Run(t.Context(), rows.To(files.WriteLines(out, options...)), job.Storage(s3.Storage()), job.Retries(1))).B)
		Equal(t, read(t, s3.Storage(), files.ReadLines(out)), []string{"a", "b"})
	}
}
