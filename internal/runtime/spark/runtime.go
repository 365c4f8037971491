// Package spark is the runtime that has Apache Spark run the tasks in copies of this program, and carry the blocks.
package spark

import (
	"errors"
	"fmt"
	"os"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
)

// Runtime has the fields of the public Config.
type Runtime struct {
	Master, Pipeline string
	Args             []string
	Settings         map[string]string
	Submit, Binary   string
}

// Name implements engine.Runtime.
func (Runtime) Name() string { return "spark" }

var errDriverOnly = errors.New("the source exists only in this process, which a cluster cannot reach: put its rows in files or a table")

// Check implements engine.Runtime.
func (r Runtime) Check(p *plan.Plan) error {
	var faults []error
	for _, s := range p.Stages {
		source, sink := s.Node.Source, s.Node.Sink
		switch {
		case source != nil && source.Restore == nil:
			faults = append(faults, s.Fault(s.Node.Site, errDriverOnly))
		case source != nil && source.OneShot:
			faults = append(faults, s.Fault(s.Node.Site, plan.ErrOneShot))
		case sink != nil && !sink.Shared:
			faults = append(faults, s.Fault(s.Node.Site,
				errors.New("the sink exists only in this process, which a cluster cannot reach: write files or a table")))
		}
	}
	for _, resource := range p.Resources {
		if resource.Source.Restore == nil {
			faults = append(faults, fmt.Errorf("resource %q: %w", resource.Name, errDriverOnly))
		}
	}
	_, err := r.submit()
	if os.Getenv(workerVariable) != "" {
		err = errors.New("this process is a worker, and would start Spark again: call spark.Serve first in main")
	} else if r.Pipeline == "" {
		err = errors.New("the spark.Config names no pipeline")
	}
	return errors.Join(plan.Invalid(faults), err)
}

// Start implements engine.Runtime. Spark itself starts with the first round.
func (r Runtime) Start(job *engine.Job) (engine.Session, error) {
	s := &session{Runtime: r, job: job, sides: map[int]side{}}
	job.Delegate = s.probe
	return s, nil
}
