package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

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
	go func() { served <- serve(ctx, listener, slog.New(slog.DiscardHandler)) }()
	call := func(method, path, body string) (result job.Result) {
		response, err := http.DefaultClient.Do(lo.Must(http.NewRequest(method, "http://"+listener.Addr().String()+path, strings.NewReader(body))))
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
