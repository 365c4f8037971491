package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// maxAttempts bounds the timeline, which has room for a few later ones that failed or were the slowest. All count in the figures.
const maxAttempts, maxNotable = 5000, 200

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
	Notes []Note
	// Joins is by stage ID.
	Joins map[int]Join
	// Tasks counts those of the whole job.
	Tasks Progress
	// Scratch is the folder that the job has spilled to, if any.
	Scratch  string
	Warnings []string
	// Checkpoint says what could not be kept or reused.
	Checkpoint []string
	// Skipped, if set, is why the job had nothing to do, and Earlier the job that had its key.
	Skipped error
	Earlier string
	Volume
	// SlowestLeft is the time that the slowest running task still needs, at its own rate.
	SlowestLeft time.Duration
}

// Note is what a stage made of its input.
type Note struct{ Stage, Text string }

// Join is how a join runs, and what has been stored of each side.
type Join struct {
	plan.Choice
	Sides [2]shuffle.Measure
}

// Query is a statement that ran for a stage, with the plan that its engine made.
type Query struct{ Stage, SQL, Plan string }

// Progress counts a stage's tasks. Fused stages share their tasks, and divide their time.
type Progress struct {
	Tasks, Done, Reused int
	Time                time.Duration
	// Spread is that of the tasks which start at this stage.
	Spread Spread
	// Start is that of its first task, and End that of its latest.
	Start, End time.Time
	// The bytes that the tasks which start at this stage are expected to read, and those of the finished and the reused ones.
	bytes, doneBytes, reusedBytes int64
}

// Attempt is one try at a task of the phase that Stage heads.
type Attempt struct {
	Stage, Index, Number  int
	Start, End            time.Time // End is zero while it runs
	Records               int64
	IsReused, IsCancelled bool
	Err                   error
}

type recorder struct {
	mu      sync.Mutex
	state   Snapshot
	plan    *plan.Plan
	retries int64
	running map[*task.Task]*runningTask
	// timings are by the ID of the head.
	timings map[int]*timing
	// phases has those that have started, by the ID of their head.
	phases map[int]*plan.Phase
	// heads has the progress of the tasks that start at each, as far as that is known.
	heads map[int]*Progress
}

func newRecorder(p *plan.Plan) *recorder {
	r := &recorder{plan: p, running: map[*task.Task]*runningTask{}}
	r.state.Submitted, r.state.Progress = time.Now(), make([]Progress, len(p.Stages))
	r.restart("", "")
	return r
}

// restart forgets what an earlier engine did.
func (r *recorder) restart(engine, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stages := len(r.state.Progress)
	r.phases, r.heads, r.timings = map[int]*plan.Phase{}, map[int]*Progress{}, map[int]*timing{}
	r.state = Snapshot{
		State:    r.state.State,
		Totals:   task.NewTotals(stages),
		Progress: make([]Progress, stages),
		Engine:   engine,
		Reason:   reason,
	}
}

func (r *recorder) note(note Note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.state.Notes, note) { // Another runtime may start the job again.
		r.state.Notes = append(r.state.Notes, note)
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

func (r *recorder) noteJoins(schedule *plan.Schedule) {
	joins := map[int]Join{}
	for id, choice := range schedule.Choices {
		if s := r.plan.Stages[id]; s.Join != nil {
			joins[id] = Join{choice, [2]shuffle.Measure{schedule.Measure(s, 0), schedule.Measure(s, 1)}}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Joins = joins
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

// forecast takes the work of the heads that have not started.
func (r *recorder) forecast(heads map[int]plan.Input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, in := range heads {
		r.heads[id] = &Progress{Tasks: in.Tasks, bytes: in.Bytes}
	}
}

// expect takes the work of a phase that has started, as far as that is known.
func (r *recorder) expect(phase *plan.Phase, tasks int, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phases[phase.Head] == nil {
		r.phases[phase.Head], r.heads[phase.Head] = phase, new(Progress)
	}
	head := r.heads[phase.Head]
	for _, p := range r.fusedTo(phase.Head) {
		p.Tasks += tasks - head.Tasks
	}
	head.Tasks, head.bytes = tasks, bytes
}

// fusedTo returns the progress of each stage in the tasks of a head.
func (r *recorder) fusedTo(head int) []*Progress {
	return lo.FilterMap(lo.FromPtr(r.phases[head]).Vertices, func(v *plan.Vertex, _ int) (*Progress, bool) {
		return &r.state.Progress[v.Stage.ID], v.Role != plan.Stores
	})
}

type runningTask struct {
	Attempt
	size int64
	// place is the attempt's in the timeline, if that had room.
	place int
}

// beginTask returns the function that records the attempt's end and returns its duration.
func (r *recorder) beginTask(t *task.Task, w work, number int) func(_ *exec.Result, _ error, isCancelled bool) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, place := Attempt{Stage: w.stage.ID, Index: w.index, Number: number, Start: time.Now()}, len(r.state.Attempts)
	r.retries += int64(min(1, number))
	r.running[t] = &runningTask{a, w.size, place}
	if place < maxAttempts {
		r.state.Attempts = append(r.state.Attempts, a)
	}
	return func(result *exec.Result, err error, isCancelled bool) time.Duration {
		r.mu.Lock()
		defer r.mu.Unlock()
		a.End = time.Now()
		if !lo.HasKey(r.running, t) {
			return a.End.Sub(a.Start)
		}
		delete(r.running, t)
		a.Records, a.IsCancelled, a.IsReused = t.RecordsRead(), isCancelled, err == nil && result.IsReused
		if !isCancelled {
			a.Err = err
		}
		if a.IsReused {
			head := result.Totals.Stages[w.stage.ID]
			a.Records = cmp.Or(head.RecordsIn, head.RecordsOut)
		}
		r.list(a, place)
		if err == nil {
			r.state.Add(result.Totals)
			r.countDone(w.stage, w.size, a)
			r.timingOf(w.stage.ID).addSamples(t.Samples())
		}
		return a.End.Sub(a.Start)
	}
}

// list puts an attempt that has ended into the timeline.
func (r *recorder) list(a Attempt, place int) {
	isNotable := a.Err != nil || a.End.Sub(a.Start) > r.timingOf(a.Stage).longest
	if place < maxAttempts {
		r.state.Attempts[place] = a
	} else if isNotable && len(r.state.Attempts) < maxAttempts+maxNotable {
		r.state.Attempts = append(r.state.Attempts, a)
	}
}

func (r *recorder) countDone(head *plan.Stage, size int64, a Attempt) {
	r.timingOf(head.ID).add(a)
	for _, p := range lo.Compact(append(r.fusedTo(head.ID), r.heads[head.ID])) {
		if p.Done == 0 || a.Start.Before(p.Start) {
			p.Start = a.Start
		}
		p.Done, p.End = p.Done+1, lo.Latest(p.End, a.End)
		p.doneBytes += size
		if a.IsReused {
			p.Reused++
			p.reusedBytes += size
		}
	}
}

// Record notes the attempts at a task that ran in another process, and its totals if the last succeeded.
func (j *Job) Record(head *plan.Stage, size int64, attempts []Attempt, totals *task.Totals) {
	r := j.record
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Attempts = append(r.state.Attempts, lo.Slice(attempts, 0, max(0, maxAttempts-len(r.state.Attempts)))...)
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
	for id, head := range r.heads {
		s.Tasks.Tasks, s.Tasks.Done, s.Tasks.Reused = s.Tasks.Tasks+head.Tasks, s.Tasks.Done+head.Done, s.Tasks.Reused+head.Reused
		if r.phases[id] == nil {
			s.Progress[id].Tasks += head.Tasks
		}
	}
	for t, running := range r.running {
		t.Report(&s.Totals)
		if running.place < maxAttempts {
			s.Attempts[running.place].Records = t.Advance().Rows
		} else {
			s.Attempts = append(s.Attempts, running.Attempt)
			s.Attempts[len(s.Attempts)-1].Records = t.Advance().Rows
		}
	}
	s.Volume, s.SlowestLeft = r.volume()
	r.divideTime(s.Progress)
	return s
}
