package s3_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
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

// intercept puts a server before the store, for the clients that connect from now on. It answers with the status that rule
// gives, unless that is 0.
func intercept(t *testing.T, rule func(http.Header, *http.Request) int) {
	store := lo.Must(url.Parse(os.Getenv("AWS_ENDPOINT_URL")))
	proxy := httputil.NewSingleHostReverseProxy(store)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := rule(w.Header(), r); status != 0 {
			w.WriteHeader(status)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
}

func TestACommitCopiesNoData(t *testing.T) {
	dir, copied := place(t), new(sync.Map)
	intercept(t, func(_ http.Header, r *http.Request) int {
		if r.Header.Get("X-Amz-Copy-Source") != "" {
			copied.Store(path.Base(r.URL.Path), true)
		}
		return 0
	})
	w := lo.Must(table.OpenIn(s3.Storage(), dir+"/w"))
	Script(t, w, "create table t (s string)")
	for _, mode := range []files.Option{files.Append(), files.Append(), files.Overwrite()} {
		OK(t, errors.Join(write(t, files.WriteLines(dir+"/out", mode), "a"), write(t, table.Write(w, "t"), "a")))
	}
	OK(t, write(t, files.WriteLines(dir+"/empty")))
	Equal(t, read(t, s3.Storage(), files.ReadLines(dir+"/empty")), nil)
	for name := range copied.Range {
		Equal(t, []any{name, name == "_SUCCESS" || name == "t"}, []any{name, true})
	}
	Equal(t, lo.T2(copied.Load("_SUCCESS")).B, true)
}

// during returns the row of a job that calls meanwhile once it has begun its file.
func during(row string, meanwhile func() error) pipeline.Builder[stage.None, string] {
	return values(pipeline.Slice([]string{row})).AddMapper(
		stage.MapFunc(func(c *stage.Context[stage.None, string], key stage.None, row string) error {
			return errors.Join(c.Emit(key, row), meanwhile())
		}))
}

func TestJobsThatAppendAtOnceKeepEachOthersFiles(t *testing.T) {
	dir := place(t)
	sink := files.WriteLines(dir, files.Append())
	OK(t, write(t, sink, "first"))
	outer := during("outer", func() error { return errors.Join(write(t, sink, "inner"), write(t, sink, "inner")) })
	OK(t, lo.T2(job.Run(t.Context(), outer.To(sink), job.Storage(s3.Storage()))).B)
	Equal(t, slices.Sorted(slices.Values(read(t, s3.Storage(), files.ReadLines(dir)))), []string{"first", "inner", "inner", "outer"})
}

func TestOfTwoJobsThatOverwriteOneWinsWhole(t *testing.T) {
	dir := place(t)
	sink := files.WriteLines(dir, files.Overwrite())
	outer := during("outer", func() error { return write(t, sink, "inner") })
	_, err := job.Run(t.Context(), outer.To(sink), job.Storage(s3.Storage()))
	Equal(t, []any{errors.Is(err, job.ErrConflict), read(t, s3.Storage(), files.ReadLines(dir))}, []any{true, []string{"inner"}})
}

func TestAJobWhoseLockWasTakenCannotCommit(t *testing.T) {
	out, direct := place(t), s3store.New(time.Minute)
	OK(t, write(t, files.WriteLines(out), "old"))
	lo.Must(direct.Stat(out))
	// While the job puts its record, another takes it for dead and has the lock for a time.
	stealing := sync.OnceValue(func() error { return direct.Remove(out + "/" + storage.LockName) })
	intercept(t, func(_ http.Header, r *http.Request) int {
		if r.Method == http.MethodPut && path.Base(r.URL.Path) == "committed.json" && stealing() != nil {
			return http.StatusBadRequest
		}
		return 0
	})
	Fails(t, write(t, files.WriteLines(out, files.Overwrite()), "new"), "lease ran out")
	Equal(t, read(t, s3.Storage(), files.ReadLines(out)), []string{"old"})
	Equal(t, leftovers(t, out), []string{"_SUCCESS", "part-00000.txt"})
}

func TestRightsToOnePrefixAreEnough(t *testing.T) {
	dir, direct := place(t), s3store.New(time.Minute)
	bucket, prefix := storage.SplitObject(dir)
	lo.Must(direct.ReadDir(dir))
	var readOnly atomic.Bool
	intercept(t, func(_ http.Header, r *http.Request) int {
		key, query := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/"+bucket), "/"), r.URL.Query()
		isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
		allowed := strings.HasPrefix(key+query.Get("prefix"), prefix+"/") && (!isRead || !query.Has("uploads")) || query.Has("delete")
		if allowed && r.Method == http.MethodHead { // Amazon does not tell such a caller that an object is missing.
			info, err := direct.Stat(storage.DisplayPath("s3://" + bucket + "/" + key))
			allowed = err == nil && !info.IsDir()
		}
		return lo.Ternary(allowed && (isRead || !readOnly.Load()), 0, http.StatusForbidden)
	})
	w := lo.Must(table.OpenIn(s3.Storage(), dir+"/w"))
	Script(t, w, "create table t (s string)")
	OK(t, errors.Join(write(t, table.Write(w, "t"), "a"), write(t, files.WriteLines(dir+"/out"), "b")))
	OK(t, storage.WriteFile(direct, dir+"/out/.mr2/20240131T000000-aaaaaaaaaa/new/left", nil))
	readOnly.Store(true)
	Equal(t, slices.Concat(read(t, s3.Storage(), table.Read[string](w, "t")), read(t, s3.Storage(), files.ReadLines(dir+"/out"))),
		[]string{"a", "b"})
	_, err := w.Describe(t.Context(), "missing")
	Equal(t, errors.Is(err, table.ErrNotFound), true)
	Fails(t, write(t, table.Write(w, "t"), "c"), "permissions")
}

func TestPlanningWithATableTakesNoLock(t *testing.T) {
	dir := place(t)
	w := lo.Must(table.OpenIn(s3.Storage(), dir))
	Script(t, w, "create table t (s string)")
	lock := lo.Must(s3store.New(time.Hour).Lock(t.Context(), dir))
	OK(t, lo.T2(values(table.Read[string](w, "t")).To(table.Write(w, "t")).Explain()).B)
	OK(t, lock.Close())
}

func TestAnotherRegionAndAStoreThatWantsMD5(t *testing.T) {
	out := place(t)
	intercept(t, func(answer http.Header, r *http.Request) int {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			answer.Set("X-Amz-Bucket-Region", "eu-west-1")
			return http.StatusMovedPermanently
		} else if r.URL.Query().Has("delete") && (r.Header.Get("Content-Md5") == "" || r.Header.Get("X-Amz-Checksum-Crc32") != "") {
			return http.StatusBadRequest
		}
		return 0
	})
	OK(t, write(t, files.WriteLines(out), "a"))
	Equal(t, lo.Must(s3store.New(time.Minute).ReadDir(out+"/.mr2")), nil)
}

// An upload lives only in its store, so the test begins one and puts it in the stored note.
func TestAManifestOfVersion2IsCarriedOut(t *testing.T) {
	out, store := place(t), s3store.New(time.Minute)
	file := lo.Must(store.Begin(out + "/part-00000.txt"))
	OK(t, errors.Join(lo.T2(fmt.Fprintln(file, "new")).B, file.Sync(), file.Close()))
	for name, content := range Tree(t, "testdata/manifest-2") {
		if strings.Contains(name, "/uploads/") {
			var stored storage.Upload
			OK(t, json.Unmarshal([]byte(content), &stored))
			now := file.Upload()
			content = strings.NewReplacer(stored.ID, now.ID, stored.Mark, now.Mark).Replace(content)
		}
		OK(t, storage.WriteFile(store, out+"/"+name, []byte(content)))
	}
	Equal(t, read(t, s3.Storage(), files.ReadLines(out)), []string{"new"})
	Equal(t, leftovers(t, out), []string{"_SUCCESS", "part-00000.txt"})
}

func TestANightlyJobResumesAndAppendsOnce(t *testing.T) {
	dir, store, checkpoint := place(t), s3store.New(time.Minute), t.TempDir()
	night := func(key string, last error) (*job.Result, error) {
		rows := pipeline.AddMapper(pipeline.From(files.ReadLines(dir+"/in", files.OnlyNew())),
			stage.MapFunc(func(c *stage.Context[stage.None, string], _ int64, row string) error {
				return errors.Join(c.Emit(stage.None{}, row), lo.Ternary(row == "b", last, nil))
			}))
		return job.Run(t.Context(), rows.To(files.WriteLines(dir+"/out", files.Append())).
			SplitSize(1), job.Name("nightly"), job.Storage(s3.Storage()), job.Checkpoint(checkpoint), job.IdempotencyKey(key),
			job.Workers(1))
	}
	OK(t, errors.Join(storage.WriteFile(store, dir+"/in/1", []byte("a")), storage.WriteFile(store, dir+"/in/2", []byte("b"))))
	Fails(t, lo.T2(night("monday", os.ErrClosed)).B, "closed")
	Equal(t, lo.Must(night("monday", nil)).TasksReused, 1)
	OK(t, storage.WriteFile(store, dir+"/in/3", []byte("c")))
	Equal(t, lo.Must(night("monday", nil)).Skipped, job.SkipDuplicate)
	lo.Must(night("tuesday", nil))
	Equal(t, read(t, s3.Storage(), files.ReadLines(dir+"/out")), []string{"a", "b", "c"})
}
