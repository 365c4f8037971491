package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Database is the SQL engine of one execution.
type Database interface {
	task.Database
	// Sort sorts the sealed shuffle before a stage.
	Sort(s *plan.Stage, exchange *shuffle.Exchange) (shuffle.Sorted, error)
}

var errNoDatabase = errors.New("the job needs the SQL engine: give it the option sqlmode.Use")

func (c Config) chooseMode(p *plan.Plan) (mode plan.Mode, err error) {
	if mode, err = plan.ParseMode(cmp.Or(string(c.Mode), p.Settings[plan.ModeSetting])); mode == plan.SQL {
		err = c.checkSQL(p)
	}
	return mode, err
}

func (c Config) checkSQL(p *plan.Plan) error {
	if c.Cluster != nil {
		return errors.New("a cluster does not run the mode sql")
	} else if c.OpenDatabase == nil {
		return fmt.Errorf("the run mode is not lot, so %w", errNoDatabase)
	}
	return p.CheckSQL()
}

// executeInMode returns the last execution and its error.
func (r *Run) executeInMode(ctx context.Context) (*execution, error) {
	execute := func(engine, reason string) (*execution, error) {
		r.record.restart(engine, reason)
		e := r.newExecution(ctx)
		e.job.InSQL = engine == string(plan.SQL)
		return e, e.execute()
	}
	reason := "the run mode is " + string(r.Config.Mode)
	if r.Config.Cluster != nil {
		return execute(r.Config.Cluster.Name(), "the job was given it as an option")
	} else if r.Config.Mode != plan.Hybrid {
		return execute(string(r.Config.Mode), reason)
	}
	err := r.Config.checkSQL(r.Plan)
	if err == nil {
		var e *execution
		if e, err = execute(string(plan.SQL), reason); !errors.Is(err, task.ErrSQL) || ctx.Err() != nil || !e.watch.isIdle() {
			return e, err
		} else if e.job.Spent.Load() {
			return e, fmt.Errorf("%w; the job cannot fall back to lot, since it has read or streamed rows that cannot be had again", err)
		}
	}
	r.Config.Logger.Warn("falling back to the engine lot", "cause", err)
	return execute(string(plan.Lot), fmt.Sprintf("%s, and %v", reason, err))
}

func (r *execution) openDatabase() (_ Database, err error) {
	if r.Config.OpenDatabase == nil {
		return nil, errNoDatabase
	} else if r.database == nil {
		r.database, err = r.Config.OpenDatabase(r.job, r.Config.scratchDir())
	}
	return r.database, err
}

func (d *driver) sortInSQL(s *plan.Stage, exchange *shuffle.Exchange) error {
	d.prepare(s)
	sorted, err := d.database.Sort(s, exchange)
	if err == nil {
		exchange.Replace(sorted)
	}
	return err
}
