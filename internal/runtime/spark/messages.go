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
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// These pass between the driver and its workers, which are one program, so they have no version.

// brief is what every task of a job is told.
type brief struct {
	JobID, Plan string
	Pipeline    string
	Args        []string
	Memory      int64
	Retries     int
	TaskTimeout time.Duration
	// Resources has the descriptors of each one's splits.
	Resources [][][]byte
}

// round is the tasks of one phase, as driver.py takes them.
type round struct {
	Phase int      `json:"phase"`
	Name  string   `json:"name"`
	Tasks [][]byte `json:"tasks"`
	// Task i takes the blocks for partition i of Shuffle that the phases After have sent.
	// If Repartition is set, each of those tasks' blocks first pass through a worker with that assignment.
	After       []int  `json:"after"`
	Shuffle     int    `json:"shuffle"`
	Repartition []byte `json:"repartition"`
	// Sides are the parts of the small sides that its tasks read.
	Sides []byte `json:"sides"`
	// Feeds is set if a later round takes blocks from this one.
	Feeds bool `json:"feeds"`
}

// assignment is one task or, with Repartition, the dividing of one task's blocks by the Boundaries of the phase's shuffle.
type assignment struct {
	exec.Spec
	// Split is a descriptor. It is nil for a reducer, and for a source with no splits.
	Split    []byte
	Size     int64
	Shuffles map[int]engine.Size

	Repartition bool
	Boundaries  [][]byte
}

// report is how a task ended: its result without the blocks, which Spark carries.
type report struct {
	Attempts []remoteAttempt
	Err      *remoteError
	Totals   task.Totals
	Parts    []exec.Part
	// Samples is by stage ID.
	Samples map[int][]shuffle.Sample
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

// fingerprint spells all that the two sides must agree on.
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
			return fmt.Errorf("the worker's plan differs from the driver's: it has %q for %q", strings.TrimSpace(lines.A), strings.TrimSpace(lines.B))
		}
	}
	return nil
}
