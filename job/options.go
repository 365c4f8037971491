package job

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// Option sets how a job runs. A later option overrides an earlier one, and a
// number that is zero asks for the default.
type Option opaque.Box[func(*runmode.Options)]

func option(set func(*runmode.Options)) Option { return Option(opaque.Wrap(set)) }

func configure(options []Option) (config runmode.Options) {
	for _, o := range options {
		if set := opaque.Open(o); set != nil {
			set(&config)
		}
	}
	return config
}

// Memory sets the budget, in bytes, for all that the engine holds. Past it, data
// spills or fewer workers run. It must be at least 1 MiB, and a record may take
// up to a twelfth of it. The default is 1 GiB, or a quarter of what the machine
// or container allows if that is less.
func Memory(bytes int64) Option { return option(func(c *runmode.Options) { c.Limits.Memory = bytes }) }

// Workers sets how many tasks run at once, as far as the memory gives each
// 4 MiB. The default is GOMAXPROCS.
func Workers(n int) Option { return option(func(c *runmode.Options) { c.Limits.Workers = n }) }

// OpenFiles caps the files that are open at once. It must be at least 8. The
// default is 1,024, or half of the process's limit if that is less.
func OpenFiles(n int) Option { return option(func(c *runmode.Options) { c.Limits.Files = n }) }

// Scratch sets the folder for spills, which must exist. The default is $TMPDIR,
// else /var/tmp on Linux, else the system's temporary folder.
func Scratch(dir string) Option { return option(func(c *runmode.Options) { c.Scratch = dir }) }

// Storage lets the job's paths name objects in a store, such as one of package s3.
func Storage(storage pipeline.Storage) Option {
	return option(func(c *runmode.Options) { c.Storage = opaque.Open(storage) })
}

// Logger receives the job's events. By default there are none.
func Logger(logger *slog.Logger) Option {
	return option(func(c *runmode.Options) { c.Logger = logger })
}

// Name names the job in its log, summary and page, and to the sources that read only what is new.
func Name(name string) Option { return option(func(c *runmode.Options) { c.Name = name }) }

// Retries runs a failed task up to n more times. Its rows and counters count
// once. The default is none.
func Retries(n int) Option {
	return option(func(c *runmode.Options) {
		c.Retries = n
		if n < 0 {
			c.Faults = append(c.Faults, fmt.Errorf("the number of retries is %d, and cannot be negative", n))
		}
	})
}

// Checkpoint keeps each finished task in a folder of this machine, so that after a failure, a cancellation
// or a crash the same job runs only the rest. Its shuffles then go there, in place of memory. Jobs may
// share the folder. Each removes its part when it succeeds, and any part that was unused for 30 days.
//
// A task is reused only if its input, the plan, the settings, the program and its arguments are the same. A sample of
// each stage's tasks is computed again as well, and if any gives other rows the job starts over.
func Checkpoint(dir string) Option { return option(func(c *runmode.Options) { c.Checkpoint = dir }) }

// ProgramVersion stands in for the identity of the executable, so that a [Checkpoint] survives a
// new build. Change it whenever the stages or their types do.
func ProgramVersion(version string) Option {
	return option(func(c *runmode.Options) { c.ProgramVersion = version })
}

// IdempotencyKey is stored with the job's outputs, in their commit, for at least 90 days. Another job
// with that key and those outputs succeeds and changes nothing, with [SkipDuplicate] in its result.
func IdempotencyKey(key string) Option { return option(func(c *runmode.Options) { c.Key = key }) }

// DropUnwritten is for a job that reads partitions of its own output, and replaces those that get rows.
// A partition that it has read and written no row to is then removed. Without this or [KeepUnwritten], such a job is refused.
func DropUnwritten() Option {
	return option(func(c *runmode.Options) { c.Unwritten = task.DropUnwritten })
}

// KeepUnwritten leaves as they are the partitions that [DropUnwritten] would remove.
func KeepUnwritten() Option {
	return option(func(c *runmode.Options) { c.Unwritten = task.KeepUnwritten })
}

// TaskTimeout fails a task that for this long neither reads, emits nor calls
// Progress. The default is ten minutes.
func TaskTimeout(timeout time.Duration) Option {
	return option(func(c *runmode.Options) {
		c.TaskTimeout = timeout
		if timeout < 0 {
			c.Faults = append(c.Faults, fmt.Errorf("the task timeout is %s, and cannot be negative", timeout))
		}
	})
}

// Pool is a budget of memory, workers and open files that jobs share. They take
// turns task by task, so a small job does not wait for a large one to end. A pool
// holds nothing while no job runs, and needs no closing. A stage must not wait
// for another job of its own pool.
type Pool opaque.Box[*pool.Pool]

// NewPool returns a pool sized by [Memory], [Workers] and [OpenFiles].
func NewPool(limits ...Option) (*Pool, error) {
	config := configure(limits)
	if !reflect.DeepEqual(config, runmode.Options{Config: engine.Config{Limits: config.Limits}}) {
		return nil, errors.New("a pool takes only the options Memory, Workers and OpenFiles")
	}
	shared, err := pool.New(config.Limits)
	if err != nil {
		return nil, err
	}
	return new(Pool(opaque.Wrap(shared))), nil
}

// InPool runs the job within a pool, in place of limits of its own.
func InPool(p *Pool) Option {
	return option(func(c *runmode.Options) {
		if p == nil || opaque.Open(*p) == nil {
			c.Faults = append(c.Faults, errors.New("the pool was not made by NewPool"))
			return
		}
		c.Pool = opaque.Open(*p)
	})
}
