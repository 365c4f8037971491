package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
)

func TestUploadsRunFailAndAreCancelled(t *testing.T) { InEachMode(t, testInMode) }

func testInMode(t *testing.T, setMode string) {
	w, uploads := Warehouse(t, setMode), t.TempDir()
	t.Setenv("TMPDIR", uploads)
	listener := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, shutDown := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- serve(ctx, listener, t.TempDir(), slog.New(slog.DiscardHandler)) }()
	call := func(method, path, body string) (result job.Result) {
		response, err := http.DefaultClient.Do(lo.Must(http.NewRequest(method, "http://"+listener.Addr().
			String()+path, strings.NewReader(body))))
		OK(t, err)
		OK(t, errors.Join(json.NewDecoder(response.Body).Decode(&result), response.Body.Close()))
		return result
	}
	finish := func(rows string) job.Result {
		result := call(http.MethodPost, "/jobs", "time,shop,product,cents\n"+rows)
		for result.Status == job.StatusQueued || result.Status == job.StatusRunning {
			result = call(http.MethodGet, "/jobs/"+result.ID, "")
		}
		return result
	}
	finish("2024-01-01,a,tea,5\n2024-01-01,a,cake,7\n2024-01-01,a,tea,4\n2024-01-02,a,old,1\n")
	Equal(t, finish("2024-01-02T10:00:00Z,b,tea,3\n").Status, job.StatusSucceeded)
	bad := finish("2024-01-01,a,tea,five\n")
	Fails(t, errors.New(bad.Error), "line 2", "cents")
	Equal(t, call(http.MethodGet, "/view/?format=json&job="+bad.ID, "").Status, job.StatusFailed)

	// It would fail at its end, so it changes nothing even if it outruns the cancellation.
	long := "time,shop,product,cents\n" + strings.Repeat("2024-01-01,a,tea,5\n", 500_000) + "bad"
	cancelled := call(http.MethodDelete, "/jobs/"+call(http.MethodPost, "/jobs", long).ID, "")
	Equal(t, cancelled.Status == job.StatusKilled || cancelled.Status == job.StatusFailed, true)
	call(http.MethodPost, "/jobs", long)
	shutDown()
	OK(t, <-served)
	Equal(t, Script(t, w, "read daily_sales"), "a,16,tea,2024-01-01\nb,3,tea,2024-01-02\n")
	Equal(t, Tree(t, uploads), nil)
}

const stateVariable = "ETL_SERVICE_TEST_STATE"

// TestMain is the service, in a child that a test can kill.
func TestMain(m *testing.M) {
	if state := os.Getenv(stateVariable); state != "" {
		listener := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
		fmt.Println(listener.Addr())
		lo.Must0(serve(context.Background(), listener, state, slog.New(slog.DiscardHandler)))
	}
	m.Run()
}

func TestAKillAndARepeatedUploadLeaveEachRowOnce(t *testing.T) {
	w, state, address := Warehouse(t, ""), t.TempDir(), ""
	start := func() (kill func()) {
		child := exec.Command(os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), stateVariable+"="+state), os.Stderr
		out := lo.Must(child.StdoutPipe())
		OK(t, child.Start())
		lo.Must(fmt.Fscan(out, &address))
		kill = func() { _, _ = child.Process.Kill(), child.Wait() }
		t.Cleanup(kill)
		return kill
	}
	call := func(method, path, body string, answer any) {
		response, err := http.DefaultClient.Do(lo.Must(http.NewRequest(method, "http://"+address+path, strings.NewReader(body))))
		OK(t, err)
		OK(t, errors.Join(json.NewDecoder(response.Body).Decode(answer), response.Body.Close()))
	}
	await := func(what string, done func() bool) {
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
			Equal(t, []any{what, time.Now().Before(deadline)}, []any{what, true})
		}
	}
	matches := func(pattern string) int { return len(lo.Must(filepath.Glob(filepath.Join(state, pattern)))) }

	const rows = 600_000 // Three splits.
	upload := "time,shop,product,cents\n" + strings.Repeat("2024-01-01,a,"+strings.Repeat("t", 60)+",1\n", rows)
	var result job.Result
	kill := start()
	call(http.MethodPost, "/jobs", upload, &result)
	await("a stored task", func() bool { return matches("checkpoint/*/task-*") > 1 })
	kill()
	Equal(t, matches("pending/*"), 1)

	start()
	await("the resumed job", func() bool { return matches("accepted/*") == 1 })
	list, err := http.Get("http://" + address + "/view/")
	OK(t, err)
	ids := regexp.MustCompile(`\?job=([\w-]+)">daily`).FindSubmatch(lo.Must(io.ReadAll(list.Body)))
	OK(t, list.Body.Close())
	call(http.MethodGet, "/jobs/"+string(ids[1]), "", &result)
	Equal(t, result.TasksReused > 0 || result.Skipped == job.SkipDuplicate, true)
	call(http.MethodPost, "/jobs", upload, &result)
	await("the repeat", func() bool {
		call(http.MethodGet, "/jobs/"+result.ID, "", &result)
		return result.Progress.Ended
	})
	Equal(t, result.Skipped, job.SkipDuplicate)
	call(http.MethodPost, "/jobs", "time,shop,product,cents\n2024-01-02,b,tea,3\n", &result)
	await("the archive", func() bool { return lo.Must(w.Describe(t.Context(), "sales")).Rows%rows == 1 })
	Equal(t, lo.Must(w.Describe(t.Context(), "sales")).Rows, rows+1)
	Equal(t, Script(t, w, "read daily_sales (shop, cents)"), "a,600000\nb,3\n")
}
