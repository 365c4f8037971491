// Package duckdb is the runtime of the SQL mode: DuckDB, embedded, with one database for each job.
// It scans tables and sorts shuffles, and the stages run as in the local runtime.
package duckdb

import (
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/local"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/warehouse"
)

// database is what a build with cgo has.
type database interface {
	warehouse.Database
	sort(s *plan.Stage, runs *shuffle.Runs) (shuffle.Sorted, error)
}

// Offer lets a job read queries and views, in any runtime.
func Offer(job *engine.Job) {
	warehouse.OfferDatabase(job.Job, func() (warehouse.Database, error) { return openFor(job) })
}

// Runtime needs the service Offer.
type Runtime struct{}

// Name implements engine.Runtime.
func (Runtime) Name() string { return string(sqlplan.SQL) }

// Check implements engine.Runtime.
func (Runtime) Check(p *plan.Plan) error { return sqlplan.Check(p) }

// Start implements engine.Runtime.
func (Runtime) Start(job *engine.Job) (engine.Session, error) {
	db, err := warehouse.DatabaseOf(job.Job)
	if err != nil {
		return nil, err
	}
	tasks, err := local.Runtime{Sort: db.(database).sort}.Start(job)
	return session{tasks, db, job.FS}, err
}

type session struct {
	engine.Session
	db    warehouse.Database
	files storage.FS
}

func (s session) Run(round engine.Round) (wait func(), err error) {
	if table, ok := lo.FromPtr(round.HeadStage().Node.Source).Detail.(warehouse.Scannable); ok {
		tasks := round.Tasks
		round.Tasks = func(yield func(engine.Task) bool) {
			tasks(func(t engine.Task) bool {
				t.Split = table.ScanWith(s.db, s.files, t.Split, t.Indexes[0] == 0)
				return yield(t)
			})
		}
	}
	return s.Session.Run(round)
}
