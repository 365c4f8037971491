package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/jobview"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/table"
)

const (
	maxUpload = 1 << 30
	// remembered is how many finished jobs still have a status.
	remembered = 100
)

type service struct {
	// ctx outlives the requests. When it ends, so do the jobs.
	ctx        context.Context
	warehouse  *table.Warehouse
	pool       *job.Pool
	page       *jobview.Handler
	logger     *slog.Logger
	uploads    uploads
	checkpoint string
	cleanups   sync.WaitGroup
	archiving  sync.Mutex

	mu       sync.Mutex
	jobs     map[string]*job.Running
	finished []string
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /jobs", s.submit)
	mux.HandleFunc("GET /jobs/{id}", s.withJob(func(*job.Running) {}))
	mux.HandleFunc("DELETE /jobs/{id}", s.withJob(func(running *job.Running) {
		running.Kill()
		<-running.Done()
	}))
	mux.Handle("/view/", s.page)
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *service) submit(w http.ResponseWriter, r *http.Request) {
	upload, err := s.uploads.save(http.MaxBytesReader(w, r.Body, maxUpload))
	if errors.As(err, new(*http.MaxBytesError)) {
		http.Error(w, "an upload may have up to 1 GiB", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	running, err := s.start(upload)
	if err != nil {
		http.Error(w, errors.Join(err, s.uploads.settle(upload, false)).Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Location", "/jobs/"+running.ID())
	reply(w, http.StatusAccepted, running)
}

// resume takes up what the process before this one left.
func (s *service) resume() error {
	pending, err := os.ReadDir(s.uploads.pending)
	for i := 0; i < len(pending) && err == nil; i++ {
		_, err = s.start(pending[i].Name())
	}
	s.cleanups.Go(s.archive)
	return err
}

func (s *service) options(name string, more ...job.Option) []job.Option {
	return append(more, job.Name(name), job.InPool(s.pool), job.Checkpoint(s.checkpoint), job.Logger(s.logger), s.page.Watch(),
		sqlmode.Use(sqlmode.BySetting))
}

func (s *service) start(upload string) (*job.Running, error) {
	running, err := job.Submit(s.ctx, dailySales(filepath.Join(s.uploads.pending, upload), s.warehouse),
		s.options("daily sales", job.IdempotencyKey(upload))...)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[running.ID()] = running
	s.cleanups.Go(func() { s.retire(running, upload) })
	return running, nil
}

func (s *service) archive() {
	s.archiving.Lock()
	defer s.archiving.Unlock()
	if _, err := job.Run(s.ctx, archive(s.uploads.accepted, s.warehouse), s.options("archive")...); err != nil && s.ctx.Err() == nil {
		s.logger.Warn("uploads are left for the next archive", "error", err)
	}
}

func (s *service) retire(running *job.Running, upload string) {
	<-running.Done()
	if s.ctx.Err() != nil {
		return // It stays pending.
	} else if err := s.uploads.settle(upload, running.IsSuccessful()); err != nil {
		s.logger.Warn("an upload is still pending", "error", err)
	} else if running.IsSuccessful() {
		s.archive()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished = append(s.finished, running.ID()); len(s.finished) > remembered {
		delete(s.jobs, s.finished[0])
		s.finished = s.finished[1:]
	}
}

func (s *service) withJob(act func(*job.Running)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		running := s.jobs[r.PathValue("id")]
		s.mu.Unlock()
		if running == nil {
			http.NotFound(w, r)
			return
		}
		act(running)
		reply(w, http.StatusOK, running)
	}
}

func reply(w http.ResponseWriter, code int, running *job.Running) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(running.Snapshot()) // It fails only when the client has gone.
}
