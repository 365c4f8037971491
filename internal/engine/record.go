package engine

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// maxAttempts bounds the timeline. Later attempts still count in the figures.
const maxAttempts = 5000

// State is how far a run has come.
type State struct {
	Submitted, Started, Ended time.Time // zero until then
	Err                       error
	// Stopped is set if the run ended because it was killed or its context ended.
	Stopped bool
}

// Snapshot is a run's state and figures at one moment.
type Snapshot struct {
	State
	// Totals count successful attempts and, so far, running ones.
	task.Totals
	// Progress is by stage ID.
	Progress []Progress
	Attempts []Attempt
	// Engine is what runs the tasks, and Reason says why.
	Engine, Reason string
	Queries        []Query
	// Notes say what sources made of their inputs.
	Notes []string
	// Scratch is the folder that the job has spilled to, if any.
	Scratch  string
	Warnings []string
}

// Query is a statement that ran for a stage, with the plan that its engine made.
type Query struct{ Stage, SQL, Plan string }

// Progress counts a stage's tasks. Fused stages share their tasks, and so their time.
type Progress struct {
	Tasks, Done int
	Time        time.Duration
}

// Attempt is one try at a task of the phase that Stage heads.
type Attempt struct {
	Stage, Index, Number int
	Start, End           time.Time // End is zero while it runs
	Records              int64
	Err                  error
}

type recorder struct {
	mu      sync.Mutex
	state   Snapshot
	running map[*task.Task]bool
	// fused lists, for the head of each phase, the stages in its tasks.
	fused map[*plan.Stage][]int
	// expected is how many tasks each phase has, as far as that is known.
	expected map[*plan.Phase]int
}

func newRecorder(p *plan.Plan) *recorder {
	r := &recorder{running: map[*task.Task]bool{}, fused: map[*plan.Stage][]int{}}
	r.state.Submitted, r.state.Progress = time.Now(), make([]Progress, len(p.Stages))
	r.restart("", "")
	for _, phase := range p.Phases {
		for _, v := range phase.Vertices {
			if !v.IsShuffle() {
				r.fused[phase.Head.Stage] = append(r.fused[phase.Head.Stage], v.Stage.ID)
			}
		}
	}
	return r
}

// restart forgets what an earlier engine did.
func (r *recorder) restart(engine, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stages := len(r.state.Progress)
	r.expected = map[*plan.Phase]int{}
	r.state = Snapshot{State: r.state.State, Totals: task.NewTotals(stages), Progress: make([]Progress, stages), Engine: engine, Reason: reason}
}

func (r *recorder) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.state.Notes, text) { // Another runtime may start the job again.
		r.state.Notes = append(r.state.Notes, text)
	}
}

// maxQueries bounds the statements that a summary shows.
const maxQueries = 1000

// NoteQuery adds a statement to the job's summary.
func (j *Job) NoteQuery(q Query) {
	r := j.record
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.state.Queries) < maxQueries {
		r.state.Queries = append(r.state.Queries, q)
	}
}

func (r *recorder) noteSpill(dir, warning string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Scratch, r.state.Warnings = dir, lo.Compact([]string{warning})
}

// recordsInto returns how many records the finished tasks have sent to a stage.
func (r *recorder) recordsInto(s *plan.Stage) (records int64) {
	for _, in := range s.Inputs {
		if in.Node.Kind == plan.Union { // It has no code to count in.
			records += r.recordsInto(in)
		}
		r.mu.Lock()
		records += r.state.Stages[in.ID].RecordsOut
		r.mu.Unlock()
	}
	return records
}

func (r *recorder) start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Started = time.Now()
}

func (r *recorder) finish(err error, stopped bool) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Ended, r.state.Err, r.state.Stopped = time.Now(), err, stopped
	clear(r.running) // Abandoned tasks count for nothing.
	return r.state.Ended.Sub(r.state.Submitted)
}

func (r *recorder) expect(phase *plan.Phase, tasks int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range r.fused[phase.Head.Stage] {
		r.state.Progress[id].Tasks += tasks - r.expected[phase]
	}
	r.expected[phase] = tasks
}

// beginTask returns the function that records the attempt's end and returns its duration.
func (r *recorder) beginTask(t *task.Task, head *plan.Stage, index, number int) func(*exec.Result, error) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	start, place := time.Now(), len(r.state.Attempts)
	r.running[t] = true
	if place < maxAttempts {
		r.state.Attempts = append(r.state.Attempts, Attempt{Stage: head.ID, Index: index, Number: number, Start: start})
	}
	return func(result *exec.Result, err error) time.Duration {
		r.mu.Lock()
		defer r.mu.Unlock()
		end := time.Now()
		if !r.running[t] {
			return end.Sub(start)
		}
		delete(r.running, t)
		if place < maxAttempts {
			attempt := &r.state.Attempts[place]
			attempt.End, attempt.Err, attempt.Records = end, err, t.RecordsRead()
		}
		if err == nil {
			r.state.Add(result.Totals)
			r.countDone(head, end.Sub(start))
		}
		return end.Sub(start)
	}
}

func (r *recorder) countDone(head *plan.Stage, elapsed time.Duration) {
	for _, id := range r.fused[head] {
		r.state.Progress[id].Done++
		r.state.Progress[id].Time += elapsed
	}
}

// Record notes the attempts at a task that ran in another process, and its totals if the last succeeded.
func (j *Job) Record(head *plan.Stage, attempts []Attempt, totals *task.Totals) {
	r := j.record
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Attempts = append(r.state.Attempts, lo.Slice(attempts, 0, maxAttempts-len(r.state.Attempts))...)
	if totals != nil {
		last := attempts[len(attempts)-1]
		r.state.Add(*totals)
		r.countDone(head, last.End.Sub(last.Start))
	}
}

// State returns how far the run has come.
func (r *Run) State() State {
	r.record.mu.Lock()
	defer r.record.mu.Unlock()
	return r.record.state.State
}

// Snapshot returns the run's state and figures at this moment.
func (r *Run) Snapshot() Snapshot { return r.record.snapshot() }

func (r *recorder) snapshot() Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.state
	s.Stages, s.Counters = slices.Clone(s.Stages), maps.Clone(s.Counters)
	s.Progress, s.Attempts = slices.Clone(s.Progress), slices.Clone(s.Attempts)
	s.Queries, s.Notes = slices.Clone(s.Queries), slices.Clone(s.Notes)
	for t := range r.running {
		t.Report(&s.Totals)
	}
	return s
}
