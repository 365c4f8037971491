package jobview_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/jobview"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// browse has Chromium run testdata/operator.html beside the page, and returns what that reports.
func browse(t *testing.T, mux *http.ServeMux, query string) string {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	reports := make(chan string, 1)
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("/report", func(_ http.ResponseWriter, r *http.Request) { reports <- string(lo.Must(io.ReadAll(r.Body))) })
	server := httptest.NewServer(mux)
	defer server.Close()
	profile, err := os.MkdirTemp("", "mr2-chromium-") //nolint:usetesting // Chromium's helpers write to it for a moment after it exits.
	OK(t, err)
	defer os.RemoveAll(profile) //nolint:errcheck // As above.
	browser := exec.CommandContext(ctx, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--user-data-dir="+profile, server.URL+"/operator.html?"+query)
	browser.Cancel = func() error { return browser.Process.Signal(os.Interrupt) }
	browser.WaitDelay = 5 * time.Second
	OK(t, browser.Start())
	defer browser.Wait() //nolint:errcheck // It is interrupted.
	defer cancel()
	select {
	case report := <-reports:
		return report
	case <-ctx.Done():
		return "the browser did not report"
	}
}

func TestAnOperatorCanUseThePageOnAPhone(t *testing.T) {
	if _, err := exec.LookPath("chromium"); err != nil || testing.Short() {
		t.Skip("it needs chromium, and is not short")
	}
	h, mux, name := jobview.NewHandler(9), http.NewServeMux(), job.Name(strings.Repeat("n", 46))
	rows := numbers(100)
	for i := range 14 {
		rows = op.Map(rows, same).Named(fmt.Sprint(strings.Repeat("long_name_", 3), i, strings.Repeat("_long_name", 3)))
	}
	running, tokens := paced(t, rows, h.Watch(), name)
	mux.Handle("/jobs/", h)
	mux.HandleFunc("/advance", func(http.ResponseWriter, *http.Request) {
		for range 50 {
			tokens <- true
		}
	})
	mux.HandleFunc("/submit", func(http.ResponseWriter, *http.Request) {
		lo.Must(job.Run(t.Context(), numbers(1).To(pipeline.Discard()), h.Watch()))
	})
	failed, _ := job.Run(t.Context(), counting(func(stage.Task) error { return errors.New(markup) }), h.Watch(), name)
	branches := lo.Must(job.Run(t.Context(), branching(t), h.Watch()))
	report := browse(t, mux, fmt.Sprintf("running=%s&failed=%s&branches=%s", running.ID(), failed.ID, branches.ID))
	Equal(t, report, "all is well")
}
