// Package jobview shows jobs on a web page: the stages and their flows, a timeline
// of tasks, skew, counters and errors. It needs no other file, and a saved one has no script.
//
// It shows the jobs' settings and errors, which can quote their data. It has no
// login of its own, so mount it behind that of the service.
package jobview

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/job"
)

// Handler serves the running jobs and the latest finished ones, under any path.
// It only reads. A job is at ?job=ID, and its summary as JSON at ?job=ID&format=json.
type Handler struct {
	history int

	mu       sync.Mutex
	running  map[string]*job.Running
	finished []*job.Result // oldest first
}

// NewHandler returns a handler that remembers this many finished jobs.
func NewHandler(history int) *Handler { return &Handler{history: max(0, history)} }

// Watch returns the option that puts a job on the page.
func (h *Handler) Watch() job.Option {
	return job.Option(opaque.Wrap(func(c *runmode.Options) {
		c.Observers = append(c.Observers, func(ctx context.Context, run *engine.Run) (context.Context, func()) {
			running := new(job.Running(opaque.Wrap(run)))
			h.observe(running)
			return ctx, func() { h.observe(running) }
		})
	}))
}

// observe keeps only the summary of a finished job, since its pipeline may hold rows.
func (h *Handler) observe(running *job.Running) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running == nil {
		h.running = map[string]*job.Running{}
	}
	if !running.IsComplete() {
		h.running[running.ID()] = running
	} else if h.running[running.ID()] != nil {
		delete(h.running, running.ID())
		h.finished = append(h.finished, running.Snapshot())
		h.finished = slices.Delete(h.finished, 0, max(0, len(h.finished)-h.history))
	}
}

// jobs returns the newest first, or only the one with an ID.
func (h *Handler) jobs(id string) []*job.Result {
	h.mu.Lock()
	running, results := lo.Values(h.running), slices.Clone(h.finished)
	h.mu.Unlock()
	for _, r := range running {
		if id == "" || r.ID() == id {
			results = append(results, r.Snapshot())
		}
	}
	slices.SortFunc(results, func(a, b *job.Result) int { return b.Submitted.Compare(a.Submitted) })
	return lo.Filter(results, func(r *job.Result, _ int) bool { return id == "" || r.ID == id })
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "The page only reads.", http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	script := sha256.Sum256([]byte(refreshScript))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "+
		"script-src 'sha256-"+base64.StdEncoding.EncodeToString(script[:])+"'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	id := r.URL.Query().Get("job")
	// Writing fails only when the client has gone.
	jobs := h.jobs(id)
	switch {
	case id == "":
		_ = render(w, page{Served: true, Jobs: jobs})
	case len(jobs) == 0:
		w.WriteHeader(http.StatusNotFound)
		_ = render(w, page{Served: true, IsUnknown: true})
	case r.URL.Query().Get("format") == "json":
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(jobs[0])
	default:
		_ = render(w, page{Served: true, Job: jobs[0]})
	}
}
