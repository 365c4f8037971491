package task

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle/spill"
)

// OwnBuffers is how many buffers a Task takes for itself.
const OwnBuffers = 1

const (
	cacheLine   = 64
	forcedShare = 32 << 10
)

var errEnded = errors.New("the task has ended")

// Task is one attempt at one piece of a phase. It runs on one goroutine; only
// Poke, Attended and Report may be called from others.
//
// Every read and emit loads one flag, attention, and does nothing more while
// it is down. Cancellation, failure, publishing figures and the watch for
// stuck tasks all work by raising it.
type Task struct {
	attention uint32 // not an atomic.Bool, whose methods Visit could not inline
	Context   context.Context
	Env       *Env
	Arena     schema.Arena
	// Pages is scratch space for reading and writing blobs.
	Pages []byte
	// Current is the step whose code is running, to blame for a panic.
	Current *Step
	// Input describes what a map task is reading.
	Input Input
	// NextInput, if set, ends the mappers and starts new ones for another input, as a new task would.
	NextInput func(Input) error
	// Place is where in its input the current row is, as the source counts. Locate, if set, puts that in words.
	Place  int64
	Locate func() string
	// Line, if set, returns the file and line of the row that is being mapped.
	Line func() (file string, line int64)
	// KeepFile, if set, gives a file that was just staged a name in a checkpoint. If that is no link, the bytes must go to twin too.
	KeepFile func(staged string) (name string, twin io.WriteCloser, err error)
	// MayStop is set while the task reads for a limit alone.
	MayStop bool
	// KeepsTurns is set if each row must pass all stages before the next comes, because several may write to one label.
	KeepsTurns bool
	// Outlet finds a labelled output.
	Outlet func(label Label) (*Outlet, error)

	err     error
	yielder yielder
	// sending is the batch that the first step has sent, until that returns.
	sending *batch.Batch
	// The source has announced so many rows, for so many of its split's bytes.
	expectedRows, expectedBytes int64
	slot                        *pool.Slot
	used                        int
	share                       int
	isRoomLent                  bool
	stores                      []*spill.Store
	lastLoaded                  atomic.Pointer[loaded]
	collided                    atomic.Pointer[Step]

	mu        sync.Mutex
	steps     []*Step
	published []Figures
	advance   Advance
	samples   map[int]int64
	counters  map[CounterName]*atomic.Int64
	rejected  map[Rejecter]Rejected
}

// Input describes a split to the stages that read it.
type Input struct {
	Label, Name string
	// Project and Columns are set for a table: its warehouse's name, and the columns that are read, with commas.
	Project, Columns string
	// Header and Separator are those of a file whose records are read verbatim.
	Header, Separator string
	// Partition holds the partition's columns and values, outermost first.
	Partition []PartitionValue
}

// PartitionValue is one level of a partition.
type PartitionValue struct {
	Column, Value string
	IsNull        bool
	// IsNullWord marks DuckDB's k=NULL, which is NULL in a column that allows that.
	IsNullWord bool
}

// New returns a task whose slot meets need, OwnBuffers included.
func New(ctx context.Context, env *Env, slot *pool.Slot, need pool.Need) *Task {
	t := &Task{Context: ctx, Env: env, slot: slot}
	t.Divide(need)
	t.Pages = t.Buffer()
	return t
}

// Divide splits what is left of the workspace according to need.
func (t *Task) Divide(need pool.Need) {
	t.share = (len(t.slot.Workspace) - t.used - need.Buffers*t.slot.BufferSize) / max(1, need.Shares) &^ (cacheLine - 1)
}

func (t *Task) take(size int) []byte {
	t.used += size
	return t.slot.Workspace[t.used-size : t.used : t.used]
}

// Buffer takes one of the I/O buffers that the task's need counted.
func (t *Task) Buffer() []byte { return t.take(t.slot.BufferSize) }

// Share takes one of the sorter shares that the task's need counted, as an I/O
// buffer and the rest.
func (t *Task) Share() (buffer, rest []byte) {
	share := t.take(t.share)
	buffer, rest = share[:t.slot.BufferSize], share[t.slot.BufferSize:]
	if t.Env.ForceSpills {
		rest = rest[:forcedShare:forcedShare]
	}
	return buffer, rest
}

// Shares takes size bytes of n shares together, or nothing if they are too few.
func (t *Task) Shares(n, size int) []byte {
	if size > n*t.share || t.Env.ForceSpills && size > forcedShare/16 {
		return nil
	}
	return t.take(n * t.share)[:size]
}

// BorrowRoom takes all the room that the task's need counted. It is empty while another reader has it.
func (t *Task) BorrowRoom() (room []byte, giveBack func()) {
	if t.isRoomLent {
		return nil, func() {}
	}
	t.isRoomLent = true
	return t.slot.Room, func() { t.isRoomLent = false }
}

// SetAside takes buffers and shares that the task's need counted. Whatever a function that is given to lend takes comes from
// those, anew each time, however much else has been taken since.
func (t *Task) SetAside(buffers, shares int) (lend func(take func())) {
	start := t.used
	t.take(buffers*t.slot.BufferSize + shares*t.share)
	return func(take func()) {
		defer t.Mark()()
		t.used = start
		take()
	}
}

// Mark returns a function that takes back the buffers and shares taken since.
func (t *Task) Mark() (reclaim func()) {
	used := t.used
	return func() { t.used = used }
}

// AllowRecord must be called before holding a record outside the workspace.
func (t *Task) AllowRecord(size int) error {
	return t.slot.AllowRecord(t.Context, int64(size))
}

// NewStore returns a store that is freed when the task ends.
func (t *Task) NewStore() *spill.Store {
	store := t.Env.NewStore()
	t.stores = append(t.stores, store)
	return store
}

// Poll returns the task's error, if it has failed or was cancelled.
func (t *Task) Poll() error {
	if atomic.LoadUint32(&t.attention) != 0 {
		return t.attend()
	}
	return nil
}

// Visit is called before user code is given a row of a batch. It reports false if the task has failed or was cancelled.
// It is generic, in the type of the row, only to be inlined: see [batch.At].
func Visit[_ any](t *Task, place int64) bool {
	t.Place = place
	return atomic.LoadUint32(&t.attention) == 0 || t.attend() == nil
}

// IsPoked reports whether Visit has more to do than note a place. It is generic for the same reason.
func IsPoked[_ any](t *Task) bool { return atomic.LoadUint32(&t.attention) != 0 }

var errEnough = errors.New("the job has all the rows that it needs")

// StopReading ends the task's input as an error would, if it MayStop. Resume then lets the task finish as if that had been all.
func (t *Task) StopReading() error {
	if t.err == nil && t.MayStop {
		t.err = errEnough
		t.Poke()
	}
	return t.err
}

// Resume undoes StopReading.
func (t *Task) Resume() {
	t.MayStop = false
	if errors.Is(t.err, errEnough) {
		t.err = nil
	}
}

func (t *Task) attend() error {
	if t.err != nil {
		return t.err
	}
	atomic.StoreUint32(&t.attention, 0)
	if t.Context.Err() != nil {
		t.err = context.Cause(t.Context)
	} else if step := t.collided.Load(); step != nil {
		t.err = step.Blame(ErrSharedContext)
	}
	if t.err != nil {
		t.Poke()
	}
	t.publish()
	return t.err
}

// Poke makes the task look up at its next read or emit.
func (t *Task) Poke() { atomic.StoreUint32(&t.attention, 1) }

// Attended reports whether the task has looked up since the last Poke.
func (t *Task) Attended() bool { return atomic.LoadUint32(&t.attention) == 0 }

// Err returns the task's first error.
func (t *Task) Err() error { return t.err }

// End publishes the last figures and frees the task's stores. A context that
// user code kept can do nothing afterwards.
func (t *Task) End() {
	t.publish()
	if t.err == nil {
		t.err = errEnded
	}
	t.Poke()
	for _, store := range t.stores {
		store.Free()
	}
}
