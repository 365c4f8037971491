package spark

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// These pass between the driver and its workers, which are one program, so they have no version.

// brief is what a worker is told when it starts.
type brief struct {
	JobID, Plan string
	Pipeline    string
	Args        []string
	Memory      int64
	Retries     int
	TaskTimeout time.Duration
	Shrink      int
}

// round is one job of Spark, as Relay.java takes it.
type round struct {
	// Number is that of its phase.
	Number int      `json:"number"`
	Name   string   `json:"name"`
	Tasks  [][]byte `json:"tasks"`
	Shared []byte   `json:"shared"`
	// The tasks take the frames of Kind that the rounds After have sent: those for partition p go to the Fanout[p] tasks from Routes[p] on.
	// If Repartition is set, each of those tasks' frames first pass through a worker with that assignment.
	After       []int  `json:"after,omitempty"`
	Kind        int    `json:"kind"`
	Routes      []int  `json:"routes"`
	Fanout      []int  `json:"fanout"`
	Repartition []byte `json:"repartition"`
	// Feeds is set if a later round takes frames from this one.
	Feeds bool `json:"feeds"`
}

// shared is what each assignment of a round comes with.
type shared struct {
	// Resources has the descriptors of each one's splits.
	Resources [][][]byte
	Cut       plan.Cut
	Shuffles  map[int]plan.Size
	// Sides has what its tasks need at hand, by stage ID. This is the broadcast of a small side.
	Sides map[int]side
}

// side is all the blocks of a small side, or else a filter of a large one's keys, if it has one.
type side struct {
	Blocks [][]byte
	Filter *join.Filter
}

// duty is what an assignment asks for.
type duty int

const (
	runningTask duty = iota
	probing
	// choosingRanges finds the boundaries of a phase's shuffle in its samples, which so never reach the driver.
	choosingRanges
	// repartitioning divides one task's blocks by those.
	repartitioning
	// summarizing makes the side of the stage that a cut starts at.
	summarizing
)

// assignment is one piece of work.
type assignment struct {
	exec.Spec
	Duty        duty
	TakesFrames bool
	// Ranges is how many a sampled shuffle gets.
	Ranges int

	// Split is a descriptor. It is nil for a reducer, and for a source with no splits.
	Split []byte
	Size  int64
	// CommittedSinks are the IDs of the sinks that have the job's key already.
	CommittedSinks []int

	Boundaries [][]byte
	// Probes are for the stage that is Opening.
	Probes  []task.Probe
	Opening string
}

// report is how a task ended: its result without the blocks, which Spark carries.
type report struct {
	Attempts    []remoteAttempt
	Err         *remoteError
	Totals      task.Totals
	Parts       []exec.Part
	Sent        []sent
	Fingerprint exec.Fingerprint
	Side        side
	// Answers are those of probes, or the boundaries that were chosen.
	Answers [][]byte
}

// sent is how much a task wrote to a shuffle.
type sent struct {
	Inlet   plan.Inlet
	Measure shuffle.Measure
}

type remoteAttempt struct {
	engine.Attempt
	Failure *remoteError
}

func (a remoteAttempt) local() engine.Attempt {
	if a.Failure != nil {
		a.Err = a.Failure
	}
	return a.Attempt
}

// remoteError is an error of another process. It matches any with the text of one that it wrapped there.
type remoteError struct{ Texts []string }

const maxWrapped = 32

func newRemoteError(err error) *remoteError {
	if err == nil {
		return nil
	}
	e := &remoteError{}
	for queue := []error{err}; len(queue) > 0 && len(e.Texts) < maxWrapped; queue = lo.Compact(queue[1:]) {
		e.Texts, queue = append(e.Texts, queue[0].Error()), append(queue, errors.Unwrap(queue[0]))
		if several, ok := queue[0].(interface{ Unwrap() []error }); ok {
			queue = append(queue, several.Unwrap()...)
		}
		for _, kind := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission} { // A system's error is one without wrapping it.
			if errors.Is(queue[0], kind) && !slices.Contains(e.Texts, kind.Error()) {
				e.Texts = append(e.Texts, kind.Error())
			}
		}
	}
	return e
}

func (e *remoteError) Error() string        { return e.Texts[0] }
func (e *remoteError) Is(target error) bool { return slices.Contains(e.Texts, target.Error()) }

// pack encodes plain data, which cannot fail.
func pack(value any) []byte {
	var packed bytes.Buffer
	lo.Must0(gob.NewEncoder(&packed).Encode(value))
	return packed.Bytes()
}

func unpack(packed []byte, value any) error {
	return gob.NewDecoder(bytes.NewReader(packed)).Decode(value)
}

// fingerprint describes all that the two sides must agree on.
func fingerprint(p *plan.Plan) string {
	text := p.Fingerprint()
	for _, name := range slices.Sorted(maps.Keys(p.Settings)) {
		text += fmt.Sprintf("%s=%s\n", name, p.Settings[name])
	}
	return text
}

func checkFingerprint(ours, theirs string) error {
	for _, lines := range lo.Zip2(strings.Split(ours, "\n"), strings.Split(theirs, "\n")) {
		if lines.A != lines.B {
			return fmt.Errorf("the worker's plan differs from the driver's: it has %q for %q",
				strings.TrimSpace(lines.A), strings.TrimSpace(lines.B))
		}
	}
	return nil
}
