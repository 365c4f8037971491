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
	// Checkpoint says what could not be kept or reused.
	Checkpoint []string
	// Skipped, if set, is why the job had nothing to do, and Earlier the job that had its key.
	Skipped error
	Earlier string
	Volume
}

// Query is a statement that ran for a stage, with the plan that its engine made.
type Query struct{ Stage, SQL, Plan string }

// Progress counts a stage's tasks. Fused stages share their tasks, and so their time.
type Progress struct {
	Tasks, Done, Reused int
	Time                time.Duration
	// Start is that of its first task, and End that of its latest.
	Start, End time.Time
	// The bytes that the tasks which start at this stage are expected to read, and those of the finished and the reused ones.
	bytes, doneBytes, reusedBytes int64
}

// Attempt is one try at a task of the phase that Stage heads.
type Attempt struct {
	Stage, Index, Number int
	Start, End           time.Time // End is zero while it runs
	Records              int64
	IsReused             bool
	Err                  error
}

type recorder struct {
	mu      sync.Mutex
	state   Snapshot
	plan    *plan.Plan
	retries int64
	running map[*task.Task]work
	// fused lists, for the head of each phase, the stages in its tasks.
	fused map[*plan.Stage][]int
	// expected is how many tasks each phase has, as far as that is known.
	expected map[*plan.Phase]int
}

func newRecorder(p *plan.Plan) *recorder {
	r := &recorder{plan: p, running: map[*task.Task]work{}, fused: map[*plan.Stage][]int{}}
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

func (r *recorder) noteCheckpoint(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Checkpoint = lo.Union(r.state.Checkpoint, []string{text})
}

func (r *recorder) noteEarlier(job string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Earlier = job
}

func (r *recorder) hasEarlier() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Earlier != ""
}

// skip forgets the figures of work that came to nothing.
func (r *recorder) skip(why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Skipped, r.state.Totals = why, task.NewTotals(len(r.plan.Stages))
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

func (r *recorder) expect(phase *plan.Phase, tasks int, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Progress[phase.Head.Stage.ID].bytes = bytes
	for _, id := range r.fused[phase.Head.Stage] {
		r.state.Progress[id].Tasks += tasks - r.expected[phase]
	}
	r.expected[phase] = tasks
}

// beginTask returns the function that records the attempt's end and returns its duration.
func (r *recorder) beginTask(t *task.Task, w work, number int) func(*exec.Result, error) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	start, place := time.Now(), len(r.state.Attempts)
	r.retries += int64(min(1, number))
	r.running[t] = work{stage: w.stage, size: w.size}
	if place < maxAttempts {
		r.state.Attempts = append(r.state.Attempts, Attempt{Stage: w.stage.ID, Index: w.index, Number: number, Start: start})
	}
	return func(result *exec.Result, err error) time.Duration {
		r.mu.Lock()
		defer r.mu.Unlock()
		end := time.Now()
		if !lo.HasKey(r.running, t) {
			return end.Sub(start)
		}
		delete(r.running, t)
		if place < maxAttempts {
			attempt := &r.state.Attempts[place]
			attempt.End, attempt.Err, attempt.Records = end, err, t.RecordsRead()
			if attempt.IsReused = err == nil && result.IsReused; attempt.IsReused {
				head := result.Totals.Stages[w.stage.ID]
				attempt.Records = lo.Ternary(head.Groups > 0, head.RecordsIn, head.RecordsOut)
			}
		}
		if err == nil {
			r.state.Add(result.Totals)
			r.countDone(w.stage, w.size, Attempt{Start: start, End: end, IsReused: result.IsReused})
		}
		return end.Sub(start)
	}
}

func (r *recorder) countDone(head *plan.Stage, size int64, a Attempt) {
	for _, id := range r.fused[head] {
		p := &r.state.Progress[id]
		if p.Done == 0 || a.Start.Before(p.Start) {
			p.Start = a.Start
		}
		if p.Done, p.Time, p.End = p.Done+1, p.Time+a.End.Sub(a.Start), lo.Latest(p.End, a.End); a.IsReused {
			p.Reused++
		}
	}
	p := &r.state.Progress[head.ID]
	if p.doneBytes += size; a.IsReused {
		p.reusedBytes += size
	}
}

// Record notes the attempts at a task that ran in another process, and its totals if the last succeeded.
func (j *Job) Record(head *plan.Stage, size int64, attempts []Attempt, totals *task.Totals) {
	r := j.record
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Attempts = append(r.state.Attempts, lo.Slice(attempts, 0, maxAttempts-len(r.state.Attempts))...)
	r.retries += int64(max(0, len(attempts)-1))
	if totals != nil {
		r.state.Add(*totals)
		r.countDone(head, size, attempts[len(attempts)-1])
	}
}

// State returns how far the run has come.
func (r *Run) State() State {
	r.record.mu.Lock()
	defer r.record.mu.Unlock()
	return r.record.state.State
}

// Finished returns the figures of the tasks that have succeeded, and how many attempts were retries.
func (r *Run) Finished() (totals task.Totals, retries int64) {
	r.record.mu.Lock()
	defer r.record.mu.Unlock()
	totals = task.NewTotals(len(r.Plan.Stages))
	totals.Add(r.record.state.Totals)
	return totals, r.record.retries
}

// Snapshot returns the run's state and figures at this moment.
func (r *Run) Snapshot() Snapshot { return r.record.snapshot() }

func (r *recorder) snapshot() Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.state
	s.Stages, s.Counters = slices.Clone(s.Stages), maps.Clone(s.Counters)
	s.Progress, s.Attempts = slices.Clone(s.Progress), slices.Clone(s.Attempts)
	s.Queries, s.Notes, s.Checkpoint = slices.Clone(s.Queries), slices.Clone(s.Notes), slices.Clone(s.Checkpoint)
	s.Volume = r.volume()
	for t := range r.running {
		t.Report(&s.Totals)
	}
	return s
}
