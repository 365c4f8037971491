package shuffle

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/mr2/mr2/internal/task"
)

// Sorted is a complete shuffle, as reducers read it.
type Sorted interface {
	// Partition returns the records of partition step.Index in order. It may take one share.
	Partition(step *task.Step) (Stream, error)
	// Free releases the data. No task may be using it.
	Free()
}

// Runs gathers the outputs of an Intake. Once sealed, it is Sorted.
type Runs struct {
	*Intake
	mu sync.Mutex
	// Outputs are in input order once sealed.
	Outputs []Output

	runs       []*run
	boundaries [][]byte
	largest    int
}

// Add takes the output of a task that succeeded. Tasks may call it at the same time.
func (rs *Runs) Add(output Output) {
	rs.sampler.Add(output.Samples)
	output.Samples = nil
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.Outputs = append(rs.Outputs, output)
}

// Seal is called once, after the last Add and before any reading.
func (rs *Runs) Seal() {
	slices.SortFunc(rs.Outputs, func(a, b Output) int { return cmp.Or(a.Port-b.Port, a.Task-b.Task) })
	for _, o := range rs.Outputs {
		rs.runs = append(rs.runs, o.runs...)
		rs.presorted = rs.presorted && o.presorted // A run with another budget may have kept it.
	}
	for _, r := range rs.runs {
		rs.largest = max(rs.largest, r.largest)
	}
	rs.boundaries = rs.sampler.Boundaries()
}

// Free implements Sorted.
func (rs *Runs) Free() {
	rs.Intake.Free()
	rs.Outputs, rs.runs = nil, nil
}

// Partition implements Sorted.
func (rs *Runs) Partition(step *task.Step) (Stream, error) {
	// Such records fit a workspace, but their values and what a sink makes of them are on the heap.
	if most := int(step.Task.Env.Pool.MaxRecord()); rs.largest > most/4 {
		if err := step.Task.AllowRecord(min(rs.largest, most)); err != nil {
			return nil, err
		}
	}
	sorter := NewSorter(step)
	if rs.sampler != nil {
		if err := rs.indexRuns(step, sorter.staging, sorter.buffer.bytes); err != nil {
			return nil, err
		}
	}
	for _, r := range rs.runs {
		s, err := r.partition(step.Index, step.Task.Pages)
		if err = cmp.Or(err, step.Task.Poll()); err != nil {
			return nil, err
		}
		step.BytesIn += s.end - s.start
		if !rs.presorted {
			if err := sorter.load(s); err != nil {
				return nil, err
			}
		} else if s.end > s.start {
			sorter.sorted = append(sorter.sorted, s)
		}
	}
	return sorter.Stream()
}

// indexRuns makes sure that every run has its directory. The first readers share
// the work: each takes the runs that nobody is indexing, then waits for the rest.
func (rs *Runs) indexRuns(step *task.Step, staging, space []byte) error {
	t := step.Task
	// Waiting for the pool's reserve while holding a run could deadlock with its holder.
	largest := segment{end: math.MaxInt64, largest: rs.largest}
	scan, err := bufferFor(t, &largest, space[minCursor:])
	if err != nil {
		return err
	}
	index := func(r *run) error {
		defer r.mu.Unlock()
		if r.directory != nil {
			return nil
		}
		return r.writeDirectory(t, rs.boundaries, rs.Partitions, rs.store.NewWriter(staging, t.Pages), space[:minCursor], scan[:r.need()])
	}
	var busy []*run
	for _, r := range rs.runs {
		if !r.mu.TryLock() {
			busy = append(busy, r)
		} else if err := index(r); err != nil {
			return err
		}
	}
	for _, r := range busy {
		r.mu.Lock()
		if err := index(r); err != nil {
			return err
		}
	}
	return nil
}
