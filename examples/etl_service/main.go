// Command etl_service runs a job for each upload of sales, into the table daily_sales of the warehouse.
// The same upload counts once, however often it comes. One that a restart or a crash interrupts is resumed.
// Another job then adds the rows of accepted uploads to the table sales.
//
//	curl --data-binary @sales.csv localhost:8080/jobs   a CSV with time, shop, product and cents
//	curl localhost:8080/jobs/ID                         the job's status
//	curl -X DELETE localhost:8080/jobs/ID               cancel it
//	localhost:8080/view/                                the job page
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/jobview"
	"github.com/mr2/mr2/table"
)

// serve returns once ctx has ended, and with it every request and job.
func serve(ctx context.Context, listener net.Listener, state string, logger *slog.Logger) error {
	w, err := table.Open("")
	if err != nil {
		return err
	}
	for _, d := range []table.Definition{reportTable(), archiveTable()} {
		if err := w.Create(ctx, d); err != nil && !errors.Is(err, table.ErrExists) {
			return err
		}
	}
	uploads, err := openUploads(state)
	if err != nil {
		return err
	}
	pool, err := job.NewPool(job.Memory(256 << 20))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	s := &service{
		ctx:        ctx,
		warehouse:  w,
		uploads:    uploads,
		checkpoint: filepath.Join(state, "checkpoint"),
		pool:       pool,
		page:       jobview.NewHandler(remembered),
		logger:     logger,
		jobs:       map[string]*job.Running{},
	}
	defer s.cleanups.Wait()
	defer stop()
	if err := s.resume(); err != nil {
		return err
	}

	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	logger.Info("listening", "url", "http://"+listener.Addr().String()+"/view/")
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return errors.Join(server.Shutdown(patience), server.Close())
}

func main() {
	address := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	state := flag.String("state", "etl_state", "the folder for uploads and checkpoints")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	listener, err := net.Listen("tcp", *address)
	if err == nil {
		err = serve(ctx, listener, *state, slog.New(slog.NewTextHandler(os.Stderr, nil)))
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "etl_service:", err)
		os.Exit(1)
	}
}
