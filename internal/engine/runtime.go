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

// Session is one job in one Runtime. Load and Run are called in turn, on one goroutine.
type Session interface {
	// Load makes a resource ready for every task. A source that streams has no splits.
	Load(resource *task.Resource, splits []task.Split) error
	// Run starts a round, and passes the parts of each task that succeeds to Job.Keep, once.
	// wait returns when the round has ended. If it has failed, so has the job by then.
	Run(round Round) (wait func(), err error)
	// Close is called last. It returns when no task in another process runs any more.
	Close()
}

// Round is the tasks of one phase. The rounds that write its shuffle have ended.
type Round struct {
	Phase *plan.Phase
	Tasks iter.Seq[Task]
	// Shuffles has those that the phase reads or writes, by the ID of the stage after each.
	Shuffles map[int]Size
}

// Task is a task that waits to be run. After a shuffle, its split has only a size.
type Task struct {
	exec.Spec
	Split task.Split
	// input spells all that its result depends on. It is empty unless a checkpoint may keep that.
	input string
}

// Size is how large a shuffle is expected to be.
type Size struct {
	Partitions int
	Bytes      int64
}

// Choice is a runtime for a job to try.
type Choice struct {
	Runtime
	Reason string
	// GiveWay, if set, marks the errors after which the next choice is tried.
	GiveWay error
}
