package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/checkpoint"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// resumption is a job's use of its checkpoint.
type resumption struct {
	*checkpoint.Checkpoint
	// resources describes what the job has loaded. If barrier is set, it says why no task can be stored.
	resources []string
	barrier   string

	mu sync.Mutex
	// results has the IDs of each phase's finished tasks. That of one that was not stored is empty.
	results map[int][]string
	// reused counts each phase's stored tasks, and tried has the stages that rows have reached in those that were computed again.
	reused map[int]int
	tried  map[[2]int]bool
}

// errStale marks a stored result that the same task does not give any more. The job then starts over.
var errStale = errors.New("a stored task gives other rows when it is computed again")

// trialInterval is how many stored tasks there are for each that is computed again.
const trialInterval = 8

func (j *Job) checkpointFiles() int {
	if j.Config.Checkpoint == "" {
		return 0
	}
	return max(1, min(maxScratchFiles, j.Pool.JobFiles()/4))
}

func (j *Job) openCheckpoint() (err error) {
	c, p := j.Config, j.Plan
	if c.Checkpoint == "" {
		return nil
	}
	identity := checkpoint.Identity{
		Program: "version " + c.ProgramVersion, Arguments: checkpoint.Digest(lo.Drop(os.Args, 1)...),
		Plan: checkpoint.Digest(p.Fingerprint(), p.Parameters()), Settings: checkpoint.Digest(fmt.Sprintf("%q", p.Settings)),
	}
	if c.ProgramVersion == "" {
		if identity.Program, err = checkpoint.Executable(); err != nil {
			return fmt.Errorf("the checkpoint needs the program's version, since its executable cannot be read: %w", err)
		}
	}
	names := []string{c.Name, c.Key}
	for _, s := range p.Stages {
		if s.Node.Sink != nil {
			names = append(names, s.Node.Sink.Name)
		}
	}
	opened, err := checkpoint.Open(c.FS.(storage.Host), c.Checkpoint, names, identity, j.checkpointFiles())
	switch {
	case err != nil:
		return fmt.Errorf("the checkpoint: %w", err)
	case opened == nil:
		j.record.noteCheckpoint("it is not used, since another run of this job has it")
		return nil
	case opened.Dropped != "":
		j.record.noteCheckpoint("nothing is reused, since " + opened.Dropped)
	}
	j.resumption = &resumption{Checkpoint: opened, results: map[int][]string{}, reused: map[int]int{}, tried: map[[2]int]bool{}}
	if p.RunsCommands && c.ProgramVersion == "" {
		j.resumption.barrier = "nothing is kept, since the job runs commands and has no program version"
	}
	return nil
}

func (j *Job) closeCheckpoint(isDone bool) {
	if j.resumption != nil {
		if err := j.resumption.Close(isDone); err != nil {
			j.Logger.Warn("the checkpoint was not removed", "error", err)
		}
	}
}

// NewIntake returns an empty shuffle, whose runs go to the checkpoint if there is one.
func (j *Job) NewIntake(spec *shuffle.Spec, partitions int, presort bool) *shuffle.Intake {
	intake := shuffle.NewIntake(j.Env, spec, partitions, presort)
	if j.resumption != nil {
		intake.KeepOn(j.resumption.Disk)
	}
	return intake
}

// versionOf describes a split's rows, or returns "" if they may differ in another run.
func versionOf(source *task.Source, split task.Split) string {
	marshaled, err := json.Marshal(split.Descriptor)
	if err != nil || split.OneShot || !split.Versioned && !source.Versioned {
		return ""
	}
	return checkpoint.Digest(string(marshaled), split.Input.Name)
}

func (r *resumption) noteResource(resource *task.Resource, splits []task.Split) {
	if r == nil {
		return
	}
	versions := lo.Map(splits, func(split task.Split, _ int) string { return versionOf(resource.Source, split) })
	r.resources = append(r.resources, checkpoint.Digest(versions...))
	if resource.Source.Stream != nil || slices.Contains(versions, "") {
		r.barrier = fmt.Sprintf("nothing is kept, since the resource %q has no version", resource.Name)
	}
}

// inputOf describes what all tasks of a round depend on, or returns "" if they cannot be stored.
func (j *Job) inputOf(phase *plan.Phase) string {
	r := j.resumption
	if r == nil {
		return ""
	} else if r.barrier != "" {
		j.record.noteCheckpoint(r.barrier)
		return ""
	}
	input := slices.Clone(r.resources)
	for _, destination := range j.destinations {
		if v, ok := destination.(task.Versioned); ok {
			input = append(input, v.Version())
		}
	}
	for _, v := range phase.Vertices {
		input = append(input, fmt.Sprint(v.Stage.ID, v.Role, phase.Choices[v.Stage.ID], phase.Shuffles[v.Stage.ID].Partitions))
		if phase.Choices.Deals(v.Stage) {
			input = append(input, "dealt") // A side that was stored by its hashes would not meet the other.
		}
	}
	if stored := phase.HeadStage().Shuffle; stored != nil && stored.Sampled && stored.Partitions == 0 {
		input = append(input, fmt.Sprint(len(phase.Slices))) // Another release may cut other ranges under the same numbers.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, before := range slices.Sorted(slices.Values(lo.Union(phase.After, lo.Flatten(lo.Values(phase.Sides))))) {
		input = append(input, slices.Sorted(slices.Values(r.results[before]))...)
	}
	if slices.Contains(input, "") {
		return ""
	}
	return checkpoint.Digest(input...)
}

// taskInput adds a task's own split to the input of its round.
func (j *Job) taskInput(head *plan.Stage, ofRound string, spec exec.Spec, split task.Split) string {
	if ofRound == "" {
		return ""
	} else if head.Node.Source == nil {
		return ofRound + fmt.Sprint(spec.Slice)
	} else if version := versionOf(head.Node.Source, split); version != "" {
		return ofRound + version
	}
	j.record.noteCheckpoint(fmt.Sprintf("what comes of %q is not kept, since that input has no version", head.Name))
	return ""
}

// resume takes a task's result from the checkpoint, or else runs it and stores that.
func (j *Job) resume(phase *plan.Phase, t Task, links exec.Links, head *task.Step) (result *exec.Result, err error) {
	r, id := j.resumption, ""
	if t.input != "" {
		head.Task.KeepFile, links.Fingerprints = r.KeepFile, true
		result, id, err = r.Load(head.Task, t.Spec, t.input, links, func(stored *exec.Result) error {
			if !r.wantsTrial(phase, stored) {
				return nil
			}
			return j.trial(phase, t, links, head, stored.Fingerprint)
		})
	}
	if miss := new(checkpoint.Miss); errors.As(err, &miss) {
		j.record.noteCheckpoint(fmt.Sprintf("tasks of %q run again, since %s", head.Stage.Name, miss))
	} else if err != nil {
		return nil, head.Fail(err)
	}
	if result == nil {
		if result, err = exec.Run(j.Plan, phase, t.Spec, links, head); err != nil {
			return nil, err
		}
		id = j.save(t, result)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.results[t.Phase] = append(r.results[t.Phase], id)
	return result, nil
}

// wantsTrial picks a sample of the stored tasks, in which rows reach every stage that they reach in any.
func (r *resumption) wantsTrial(phase *plan.Phase, stored *exec.Result) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	wants := r.reused[phase.Number]%trialInterval == 0
	r.reused[phase.Number]++
	for id, figures := range stored.Totals.Stages {
		if stage := [2]int{phase.Number, id}; figures.RecordsIn+figures.RecordsOut > 0 && !r.tried[stage] {
			r.tried[stage], wants = true, true
		}
	}
	return wants
}

// trial runs a task without writing anything, since its functions may read a variable or a file that no identity covers.
func (j *Job) trial(phase *plan.Phase, t Task, links exec.Links, head *task.Step, stored exec.Fingerprint) error {
	defer head.Task.Mark()()
	defer head.Task.Forget()
	links.IsTrial, links.Verdict = true, nil
	result, err := exec.Run(j.Plan, phase, t.Spec, links, head)
	if err == nil && result.Fingerprint != stored {
		return errStale
	}
	return err
}

func (j *Job) save(t Task, result *exec.Result) (id string) {
	if t.input == "" {
		return ""
	}
	for _, part := range result.Parts {
		s := j.Plan.Stages[part.Stage]
		if _, ok := j.destinations[s.ID].(task.Restager); !ok || j.committed[s] {
			j.record.noteCheckpoint(fmt.Sprintf("tasks that write to %q are not kept, since it takes no files", s.Name))
			return ""
		}
	}
	id, err := j.resumption.Save(t.Spec, t.input, result)
	if err != nil {
		j.Logger.Warn("a task's result was not stored", "error", err)
		j.record.noteCheckpoint("some results could not be stored")
	}
	return id
}
