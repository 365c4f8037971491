// Package engine runs a plan in a Runtime, and commits what it wrote.
//
// A Run has a supervisor, which executes no user code and so is never stuck, and a
// driver, which opens sources and sinks and then hands the runtime each phase as
// the plan's schedule allows. The supervisor alone commits.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/local"
	"github.com/mr2/mr2/internal/task"
)

const (
	defaultTaskTimeout = 10 * time.Minute
	defaultGrace       = 3 * time.Second
)

// Config holds a job's options. The zero value works.
type Config struct {
	Name string
	// Limits size the job's own pool, and must be zero if Pool is set.
	Limits      pool.Limits
	Pool        *pool.Pool
	Scratch     string
	Logger      *slog.Logger
	Retries     int
	TaskTimeout time.Duration
	// Grace is how long user code has to return once it is cancelled.
	Grace time.Duration
	FS    storage.FS
	// Storage, if set, holds the paths that are not on FS.
	Storage storage.ObjectStore

	// Checkpoint, if set, is the folder for finished tasks. ProgramVersion stands in there for the executable's identity.
	Checkpoint, ProgramVersion string
	// Key is the job's idempotency key, if it has one.
	Key string
	// Unwritten says what becomes of partitions that the job reads and does not write again.
	Unwritten task.Unwritten

	// ShowsHotKeys puts the values of hot keys into the summary.
	ShowsHotKeys bool

	// Checks report what keeps an option from applying to a plan.
	Checks []func(*plan.Plan) error
	// Verdicts may fail an attempt that has done its work. They are given each of its stages and its number there.
	Verdicts []func(stage string, task int) error
	// Services are called with each job before it begins, to offer what its sources may ask for.
	Services []func(*Job)
	// ForceSpills and NoCombiners must not change a correct job's result.
	ForceSpills, NoCombiners bool
	// Shrink is that of the plan.
	Shrink int
	// Observers are called with each run before it begins. They return its context, and what to call when it has ended.
	Observers []func(context.Context, *Run) (_ context.Context, ended func())
	// Faults are options that were given bad values.
	Faults []error
}

func (c Config) withDefaults(compiled *plan.Plan) Config {
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.FS == nil {
		c.FS = local.FS{}
	}
	if compiled != nil {
		for _, catalog := range compiled.Catalogs() {
			c.Storage = cmp.Or(c.Storage, catalog.Storage)
		}
	}
	c.TaskTimeout = cmp.Or(c.TaskTimeout, defaultTaskTimeout)
	c.Grace = cmp.Or(c.Grace, defaultGrace)
	return c
}

func (c Config) validate(compiled *plan.Plan) error {
	faults := slices.Clip(c.Faults)
	if compiled != nil {
		for _, check := range append(slices.Clip(c.Checks), c.checkLedgers) {
			faults = append(faults, check(compiled))
		}
	}
	if storage.IsObject(c.Checkpoint) {
		faults = append(faults, errors.New("the checkpoint must be a folder of this machine"))
	}
	if c.Pool != nil && c.Limits != (pool.Limits{}) {
		faults = append(faults, errors.New("a job in a pool takes its memory, workers and open files from the pool"))
	}
	if c.Scratch != "" {
		if info, err := c.FS.Stat(c.Scratch); err != nil {
			faults = append(faults, fmt.Errorf("the scratch folder: %w", err))
		} else if !info.IsDir() {
			faults = append(faults, fmt.Errorf("the scratch folder %s is a file", c.Scratch))
		}
	}
	return errors.Join(faults...)
}

// ScratchDir avoids Linux's /tmp, which is often memory, unless TMPDIR says otherwise.
func (c Config) ScratchDir() string {
	const onDisk = "/var/tmp"
	if c.Scratch == "" && runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" {
		if info, err := os.Stat(onDisk); err == nil && info.Mode()&os.ModeSticky != 0 {
			return onDisk
		}
	}
	return cmp.Or(c.Scratch, os.TempDir())
}
