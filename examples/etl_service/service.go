package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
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
	ctx       context.Context
	warehouse *table.Warehouse
	pool      *job.Pool
	page      *jobview.Handler
	logger    *slog.Logger
	cleanups  sync.WaitGroup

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

func save(body io.Reader) (string, error) {
	file, err := os.CreateTemp("", "upload-*.csv")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, body)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

func (s *service) submit(w http.ResponseWriter, r *http.Request) {
	upload, err := save(http.MaxBytesReader(w, r.Body, maxUpload))
	if errors.As(err, new(*http.MaxBytesError)) {
		http.Error(w, "an upload may have up to 1 GiB", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	running, err := job.Submit(s.ctx, dailySales(upload, s.warehouse), job.Name("daily sales"), job.InPool(s.pool), job.Logger(s.logger), s.page.Watch(),
		sqlmode.Use(sqlmode.BySetting))
	if err != nil {
		http.Error(w, errors.Join(err, os.Remove(upload)).Error(), http.StatusInternalServerError)
		return
	}
	s.mu.Lock()
	s.jobs[running.ID()] = running
	s.mu.Unlock()
	s.cleanups.Go(func() { s.retire(running, upload) })
	w.Header().Set("Location", "/jobs/"+running.ID())
	reply(w, http.StatusAccepted, running)
}

func (s *service) retire(running *job.Running, upload string) {
	<-running.Done()
	if err := os.Remove(upload); err != nil {
		s.logger.Warn("an upload was not removed", "error", err)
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
