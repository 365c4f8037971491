package shuffle

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

// Spec is the part of a shuffle that the plan fixes. Exactly one of Hash,
// Boundaries, Sampled and Custom decides the partition.
type Spec struct {
	Key   *codec.Key
	Group *codec.Projection
	// Values holds the value's shape. A join has one for each side, and each
	// value then starts with the number of its side.
	Values []*schema.Shape
	Merge  codec.Merge

	Hash       *codec.Projection
	Boundaries [][]byte
	Sampled    bool
	Custom     func(key, value schema.Ref, partitions int) int
}

// Combiner rewrites sorted groups of equal keys, passing what is left to write.
type Combiner func(groups *Groups, write func(key []byte, value schema.Ref) error) error

// Exchange is one shuffle of one job.
type Exchange struct {
	*Spec
	Partitions int
	sortEarly  bool
	// imported is set if the runs are blocks of one partition.
	imported bool
	store    *spill.Store
	// distinct is how many keys the latest task combined, which the next sizes its table by.
	distinct atomic.Int64

	mu      sync.Mutex
	outputs []output
	sampler sampler

	// Set by Seal.
	runs       []*run
	boundaries [][]byte
	largest    int
	// sorted, if set, has taken the place of the runs.
	sorted Sorted
}

// Origin places a writer's records among those with equal keys.
type Origin struct {
	// Port numbers the paths into the shuffle, in input order.
	Port int
	Task int
	Side int
}

type output struct {
	Origin
	runs []*run
}

// NewExchange returns an empty shuffle that expects about size bytes.
// hasCombiner says that writers will be given a Combiner, and handedOn that its readers will not read its runs.
func NewExchange(job *task.Job, spec *Spec, partitions int, size int64, hasCombiner, handedOn bool) *Exchange {
	e := &Exchange{Spec: spec, Partitions: partitions, store: job.NewStore(), sampler: newSampler(partitions)}
	tooLargeToLoad := size/int64(partitions) > job.Pool.Workspace()/2
	e.sortEarly = !handedOn && (spec.Sampled || partitions == 1 || tooLargeToLoad) || hasCombiner || spec.Merge != nil && e.newFlat() == nil
	return e
}

// newFlat returns nil unless values can be merged as they are emitted. A custom
// partitioner may look at the value, so its records are merged by partition instead.
func (e *Exchange) newFlat() *codec.Flat {
	if e.Merge == nil || e.Custom != nil {
		return nil
	}
	return codec.NewFlat(e.Values[0], e.Merge)
}

func (e *Exchange) samples() bool { return e.Sampled && e.Partitions > 1 }

// Seal is called once, after the last writer and before the first reader.
func (e *Exchange) Seal() {
	slices.SortFunc(e.outputs, func(a, b output) int { return cmp.Or(a.Port-b.Port, a.Task-b.Task) })
	for _, o := range e.outputs {
		e.runs = append(e.runs, o.runs...)
	}
	for _, r := range e.runs {
		e.largest = max(e.largest, r.largest)
	}
	e.boundaries = e.sampler.boundaries(e.Partitions)
	e.sampler = sampler{}
}

// Free releases the data. No task may be using it.
func (e *Exchange) Free() {
	e.store.Free()
	if e.sorted != nil {
		e.sorted.Free()
	}
	e.outputs, e.runs, e.sorted = nil, nil, nil
}

// Read returns the groups of partition step.Index. It takes one share.
func (e *Exchange) Read(step *task.Step) (*Groups, error) {
	if e.sorted != nil {
		return NewGroups(step, e.Spec, e.Group, e.sorted.Partition(step)), nil
	}
	sorter := NewSorter(step)
	if e.samples() && !e.imported {
		if err := e.cutRuns(step, sorter.staging, sorter.buffer.bytes); err != nil {
			return nil, err
		}
	}
	for _, r := range e.runs {
		s, err := r.partition(step.Index, step.Task.Pages)
		if err = cmp.Or(err, step.Task.Poll()); err != nil {
			return nil, err
		}
		step.BytesIn += s.end - s.start
		if !e.sortEarly {
			if err := sorter.load(s); err != nil {
				return nil, err
			}
		} else if s.end > s.start {
			sorter.sorted = append(sorter.sorted, s)
		}
	}
	stream, err := sorter.Stream()
	return NewGroups(step, e.Spec, e.Group, stream), err
}

// cutRuns makes sure that every run has its directory. The first readers share
// the work: each takes the runs that nobody is cutting, then waits for the rest.
func (e *Exchange) cutRuns(step *task.Step, staging, space []byte) error {
	t := step.Task
	// Waiting for the pool's reserve while holding a run could deadlock with its holder.
	largest := segment{end: math.MaxInt64, largest: e.largest}
	scan, err := bufferFor(t, &largest, space[minCursor:])
	if err != nil {
		return err
	}
	cut := func(r *run) error {
		defer r.mu.Unlock()
		if r.directory != nil {
			return nil
		}
		return r.cut(t, e.boundaries, e.Partitions, e.store.NewWriter(staging, t.Pages), space[:minCursor], scan[:r.need()])
	}
	var busy []*run
	for _, r := range e.runs {
		if !r.mu.TryLock() {
			busy = append(busy, r)
		} else if err := cut(r); err != nil {
			return err
		}
	}
	for _, r := range busy {
		r.mu.Lock()
		if err := cut(r); err != nil {
			return err
		}
	}
	return nil
}
