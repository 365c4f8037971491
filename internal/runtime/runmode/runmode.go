// Package runmode chooses a job's runtime from its options and its setting of the run mode.
package runmode

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/local"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
)

// Options are all that a job's options set.
type Options struct {
	engine.Config
	// Mode, if empty, follows the settings.
	Mode sqlplan.Mode
	// SQL and Cluster are the runtimes that the job was given, if any.
	SQL, Cluster engine.Runtime
}

// Start begins to run a graph.
func (o Options) Start(ctx context.Context, graph *plan.Graph) (*engine.Run, error) {
	return engine.Start(ctx, graph, o.Config, o.choose)
}

func (o Options) choose(p *plan.Plan) ([]engine.Choice, error) {
	mode, err := sqlplan.ParseMode(cmp.Or(string(o.Mode), p.Settings[sqlplan.ModeSetting]))
	own := engine.Choice{Runtime: local.Runtime{}, Reason: "the run mode is " + string(mode)}
	switch {
	case err != nil:
		return nil, err
	case o.Cluster != nil && mode == sqlplan.SQL:
		return nil, errors.New("a cluster does not run the mode sql")
	case o.Cluster != nil && o.Checkpoint != "":
		return nil, errors.New("a cluster takes no checkpoint: it repeats lost tasks by itself")
	case o.Cluster != nil:
		return []engine.Choice{{Runtime: o.Cluster, Reason: "the job was given it as an option"}}, o.Cluster.Check(p)
	case mode == sqlplan.Lot:
		return []engine.Choice{own}, nil
	case o.SQL == nil:
		err = fmt.Errorf("the run mode is not lot, so %w", sqlplan.ErrMissing)
	default:
		err = o.SQL.Check(p)
	}
	sql := engine.Choice{Runtime: o.SQL, Reason: own.Reason}
	if mode == sqlplan.SQL {
		return []engine.Choice{sql}, err
	} else if err == nil {
		sql.GiveWay = sqlplan.ErrFailed
		return []engine.Choice{sql, own}, nil
	}
	own.Reason += fmt.Sprint(", and ", err)
	if o.Logger != nil {
		o.Logger.Warn("falling back to the engine lot", "cause", err)
	}
	return []engine.Choice{own}, nil
}
