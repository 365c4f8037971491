package engine

import (
	"iter"

	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// Runtime schedules a job's tasks, and moves their blocks from the writers of a shuffle to its readers.
type Runtime interface {
	Name() string
	// Check reports what would keep it from running a plan.
	Check(p *plan.Plan) error
	// Start is called before anything opens.
	Start(job *Job) (Session, error)
}

// Session is one job in one Runtime. Its methods are called in turn, on one goroutine.
type Session interface {
	// Load makes a resource ready for every task. A source that streams has no splits.
	Load(resource *task.Resource, splits []task.Split) error
	// Run starts a round, and passes the result of each task that succeeds to its Keep, once.
	// wait returns when the round has ended. If it has failed, so has the job by then.
	Run(round Round) (wait func(), err error)
	// Release frees what rounds have shared of a stage's first side. Unless isRead, no task will read its shuffle either.
	Release(s *plan.Stage, isRead bool)
	// Close is called last. It returns when no task in another process runs any more.
	Close()
}

// Round is the tasks of one phase. The rounds that write its shuffle have ended.
type Round struct {
	*plan.Phase
	Tasks iter.Seq[Task]
	// Keep takes a result, of whose blocks it needs only the measures. Tasks may call it at the same time.
	Keep func(*exec.Result)
}

// Task is a task that waits to be run. After a shuffle, its split has only a size.
type Task struct {
	exec.Spec
	Split task.Split
	// input describes all that its result depends on. It is empty unless a checkpoint may keep that.
	input string
}

// Choice is a runtime for a job to try.
type Choice struct {
	Runtime
	Reason string
	// GiveWay, if set, marks the errors after which the next choice is tried.
	GiveWay error
}
