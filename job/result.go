package job

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/task"
)

// Status is where a job stands.
type Status string

// A job is queued while its pool has no open files to spare. It is killed by
// [Running.Kill] or by the end of its context.
const (
	StatusQueued    Status = "queued"
	StatusRunning   Status = "running"
	StatusSucceeded Status = "succeeded"
	StatusFailed    Status = "failed"
	StatusKilled    Status = "killed"
)

func statusOf(state engine.State) Status {
	switch {
	case state.Stopped:
		return StatusKilled
	case state.Err != nil:
		return StatusFailed
	case !state.Ended.IsZero():
		return StatusSucceeded
	case !state.Started.IsZero():
		return StatusRunning
	}
	return StatusQueued
}

// Skip is why a job changed nothing.
type Skip string

// The reasons.
const (
	// SkipDuplicate is for an [IdempotencyKey] that was committed before.
	SkipDuplicate Skip = "duplicate"
	// SkipNothingNew is for a job none of whose OnlyNew sources has anything new.
	SkipNothingNew Skip = "nothing new"
)

func skipOf(why error) Skip {
	switch {
	case why == nil:
		return ""
	case errors.Is(why, engine.ErrDuplicate):
		return SkipDuplicate
	}
	return SkipNothingNew
}

// Result is a job's summary: its settings, plan and figures. String gives it as
// text and encoding/json as JSON, with durations in nanoseconds. Figures count
// the tasks that succeeded and, while the job runs, those that are running.
type Result struct {
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	Status Status `json:"status"`
	Error  string `json:"error,omitempty"`
	// Headline says how far the job is, which stage takes the time, and any skew, with its mend.
	Headline  string        `json:"headline"`
	Submitted time.Time     `json:"submitted"`
	Elapsed   time.Duration `json:"elapsed"`

	// Memory and Workers are those of the job's pool.
	Memory      int64         `json:"memory"`
	Workers     int           `json:"workers"`
	Retries     int           `json:"retries"`
	TaskTimeout time.Duration `json:"taskTimeout"`
	SplitSize   int64         `json:"splitSize"`
	// Scratch is the folder that the job has spilled to, and empty if it has not.
	Scratch  string            `json:"scratch,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`

	// Engine ran the tasks: "lot", which is mr2's own, "sql" or "spark". EngineReason says why.
	Engine       string `json:"engine"`
	EngineReason string `json:"engineReason,omitempty"`
	// Queries are the statements that the SQL engine ran.
	Queries []Query `json:"queries,omitempty"`
	// Plan is the text of [pipeline.Pipeline.Explain], with what the sources' filters pruned and how each join ran.
	Plan     string   `json:"plan"`
	Warnings []string `json:"warnings,omitempty"`
	// Stages are in the plan's order.
	Stages []Stage `json:"stages"`
	// Counters holds the stages' own counters by group and then name.
	Counters map[string]map[string]int64 `json:"counters,omitempty"`
	// RejectedRows counts those of readers and of stages.
	RejectedRows int64 `json:"rejectedRows,omitempty"`
	// Pruned says what each source left out, by its filters or as read before.
	Pruned   []string `json:"pruned,omitempty"`
	Progress Progress `json:"progress"`

	// TasksReused came from the [Checkpoint], and CheckpointNotes say why others did not, or were not kept.
	TasksReused     int      `json:"tasksReused,omitempty"`
	CheckpointNotes []string `json:"checkpointNotes,omitempty"`
	// Skipped is set if the job succeeded with nothing to do. For a duplicate, EarlierID is the job that had its key.
	Skipped   Skip   `json:"skipped,omitempty"`
	EarlierID string `json:"earlierId,omitempty"`

	// Attempts lists the first 5,000 attempts at tasks, in the order they began. Then come
	// later ones that are running, failed or were the slowest.
	Attempts []Attempt `json:"attempts"`
}

// Query is a statement that was run for a stage, with the SQL engine's plan for it.
type Query struct {
	Stage string `json:"stage"`
	SQL   string `json:"sql"`
	Plan  string `json:"plan"`
}

// Stage holds the progress and built-in counters of one stage.
type Stage struct {
	Name string `json:"name"`
	// Kind is "source", "mapper", "reducer", "join", "union" or "sink".
	Kind string `json:"kind"`
	// Inputs are indexes into [Result.Stages].
	Inputs []int `json:"inputs,omitempty"`
	// Flows says how rows come from each of those, and from the stages that have written to a labelled output.
	Flows []Flow `json:"flows,omitempty"`

	// Tasks grows while an iterator is being read.
	Tasks     int `json:"tasks"`
	TasksDone int `json:"tasksDone"`
	// TasksReused are among those that are done.
	TasksReused int `json:"tasksReused,omitempty"`
	// Time is the stage's own, summed over its tasks. Stages that share tasks divide their time by a hundred samples a second.
	Time time.Duration `json:"time"`
	// Spread is set for a stage that tasks start at.
	Spread *Spread `json:"spread,omitempty"`
	// HotKey is set for a reducer or a join if one key has much of its input.
	HotKey *HotKey `json:"hotKey,omitempty"`

	RecordsIn  int64 `json:"recordsIn"`
	RecordsOut int64 `json:"recordsOut"`
	// BytesIn come from files or a shuffle, and BytesOut go to them.
	BytesIn  int64 `json:"bytesIn"`
	BytesOut int64 `json:"bytesOut"`
	Groups   int64 `json:"groups"`
	// Combined counts records that a combiner merged away.
	Combined     int64 `json:"combined"`
	Spills       int64 `json:"spills"`
	SpilledBytes int64 `json:"spilledBytes"`
	// LargestPartition and LargestGroup are in records.
	LargestPartition int64 `json:"largestPartition"`
	LargestGroup     int64 `json:"largestGroup"`
	// Join is set for a join, once it has begun.
	Join *Join `json:"join,omitempty"`
}

// Attempt is one try at one task.
type Attempt struct {
	// Stage indexes the source, reducer or join that the task starts with.
	Stage int `json:"stage"`
	Task  int `json:"task"`
	// Retry is 0 for a task's first attempt.
	Retry int `json:"retry"`
	// Start counts from the job's submission.
	Start   time.Duration `json:"start"`
	Elapsed time.Duration `json:"elapsed"`
	Running bool          `json:"running,omitempty"`
	// Reused is set if it only took the task's result from the checkpoint.
	Reused bool `json:"reused,omitempty"`
	// Cancelled is set if it was stopped because the job ended. It then has no Error.
	Cancelled bool `json:"cancelled,omitempty"`
	// Records is how many it has read.
	Records int64  `json:"records"`
	Error   string `json:"error,omitempty"`
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func resultOf(run *engine.Run) *Result {
	snapshot, config := run.Snapshot(), run.Config
	now := cmp.Or(snapshot.Ended, time.Now())
	r := &Result{
		ID: run.ID, Name: config.Name, Status: statusOf(snapshot.State), Error: errorText(snapshot.Err),
		Submitted: snapshot.Submitted, Elapsed: now.Sub(snapshot.Submitted),
		Memory: config.Pool.Memory, Workers: config.Pool.Workers, Retries: config.Retries, TaskTimeout: config.TaskTimeout,
		SplitSize: cmp.Or(run.Plan.SplitSize, plan.DefaultSplitSize), Settings: maps.Clone(run.Plan.Settings),
		Warnings: slices.Concat(run.Plan.Warnings, snapshot.Warnings), Scratch: snapshot.Scratch, Counters: map[string]map[string]int64{},
		RejectedRows: snapshot.Counters[task.RejectedRows()], Progress: progressOf(snapshot), TasksReused: snapshot.Tasks.Reused,
		CheckpointNotes: snapshot.Checkpoint, Skipped: skipOf(snapshot.Skipped), EarlierID: snapshot.Earlier,
		Engine: snapshot.Engine, EngineReason: snapshot.Reason,
		Queries: lo.Map(snapshot.Queries, func(q engine.Query, _ int) Query { return Query{Stage: q.Stage, SQL: q.SQL, Plan: q.Plan} }),
	}
	notes := map[string][]string{}
	for _, note := range snapshot.Notes {
		notes[note.Stage] = append(notes[note.Stage], note.Text)
		r.Pruned = append(r.Pruned, fmt.Sprintf("%q: %s", note.Stage, note.Text))
	}
	for id, s := range run.Plan.Stages {
		f, progress := snapshot.Stages[id], snapshot.Progress[id]
		inputs := lo.Map(s.Inputs, func(in *plan.Stage, _ int) int { return in.ID })
		if s.Node.Kind == plan.Union { // It has no code to count in.
			f.RecordsIn = lo.SumBy(inputs, func(in int) int64 { return r.Stages[in].RecordsOut })
			f.RecordsOut = f.RecordsIn
		}
		r.Stages = append(r.Stages, Stage{
			Name: s.Name, Kind: string(s.Node.Kind), Inputs: inputs, Join: joinOf(s, snapshot),
			Flows: flowsInto(s, run.Plan, snapshot), Spread: spreadOf(progress.Spread), HotKey: hotKeyOf(s, f.Hot, config.ShowsHotKeys),
			Tasks: progress.Tasks, TasksDone: progress.Done, TasksReused: progress.Reused, Time: progress.Time,
			RecordsIn: f.RecordsIn, RecordsOut: f.RecordsOut, BytesIn: f.BytesIn, BytesOut: f.BytesOut, Groups: f.Groups,
			Combined: f.Combined,
			Spills:   f.Spills, SpilledBytes: f.SpilledBytes, LargestPartition: f.LargestPartition, LargestGroup: f.LargestGroup,
		})
		if join := r.Stages[id].Join; join != nil {
			notes[s.Name] = append(notes[s.Name], join.String())
		}
	}
	r.Plan = sqlplan.Explain(run.Plan, notes)
	for name, value := range snapshot.Counters {
		if r.Counters[name.Group] == nil {
			r.Counters[name.Group] = map[string]int64{}
		}
		r.Counters[name.Group][name.Name] = value
	}
	r.Attempts = lo.Map(snapshot.Attempts, func(a engine.Attempt, _ int) Attempt {
		return Attempt{
			Stage: a.Stage, Task: a.Index, Retry: a.Number, Start: a.Start.Sub(snapshot.Submitted),
			Elapsed: cmp.Or(a.End, now).Sub(a.Start),
			Running: a.End.IsZero() && snapshot.Ended.IsZero(), Reused: a.IsReused, Cancelled: a.IsCancelled,
			Records: a.Records, Error: errorText(a.Err),
		}
	})
	r.Headline = r.headline()
	return r
}
