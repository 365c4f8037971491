package shuffle

import (
	"cmp"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Sorted is a complete shuffle, as reducers read it.
type Sorted interface {
	// Partition returns the records of a task's slice in order. It may take one share.
	Partition(step *task.Step, slice Slice) (Stream, error)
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
	slices     []Slice
	measure    Measure
}

// Add takes the output of a task that succeeded. Tasks may call it at the same time.
func (rs *Runs) Add(output Output) {
	rs.sampler.Add(output.Samples)
	output.Samples = nil
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.measure.Add(output.Measure)
	output.Measure = Measure{}
	rs.Outputs = append(rs.Outputs, output)
}

// Seal is called once, after the last Add and before the tasks read their slices.
func (rs *Runs) Seal(tasks []Slice) {
	rs.runs, rs.slices = runsOf(rs.Outputs), tasks
	for _, o := range rs.Outputs {
		rs.presorted = rs.presorted && o.presorted // A run with another budget may have kept it.
	}
	for _, r := range rs.runs {
		rs.largest = max(rs.largest, r.largest)
	}
	rs.boundaries = rs.sampler.Boundaries(len(tasks))
}

// runsOf puts outputs in input order, and lists their runs.
func runsOf(outputs []Output) (runs []*run) {
	slices.SortFunc(outputs, func(a, b Output) int { return cmp.Or(a.Port-b.Port, a.Task-b.Task) })
	for _, o := range outputs {
		runs = append(runs, o.runs...)
	}
	return runs
}

// Free implements Sorted.
func (rs *Runs) Free() {
	rs.Intake.Free()
	rs.Outputs, rs.runs = nil, nil
}

// Partition implements Sorted.
func (rs *Runs) Partition(step *task.Step, slice Slice) (Stream, error) {
	return rs.sorted(step, slice, rs.runs)
}

// SortedSide is Partition for one side alone.
func (rs *Runs) SortedSide(step *task.Step, slice Slice, side int) (Stream, error) {
	return rs.sorted(step, slice, rs.Side(side).runs)
}

func (rs *Runs) sorted(step *task.Step, slice Slice, runs []*run) (Stream, error) {
	t := step.Task
	if err := allowLargest(t, rs.largest); err != nil {
		return nil, err
	}
	sorter := NewSorter(step)
	if rs.sampler != nil {
		if err := rs.indexRuns(t, sorter.staging, sorter.buffer.bytes); err != nil {
			return nil, err
		}
	}
	load, finish := rs.newLoader(step, sorter)
	width := lo.Ternary(rs.presorted, 1, slice.To-slice.From) // Each partition of a sorted run starts anew.
	for _, r := range runs {
		for from := slice.From; from < slice.To; from += width {
			s, err := r.partitions(from, from+width, t.Pages)
			if err = cmp.Or(err, t.Poll()); err == nil && s.end > s.start {
				step.BytesIn += s.end - s.start - s.overlap
				err = load(s)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if err := finish(); err != nil {
		return nil, err
	}
	stream, err := sorter.Stream()
	if rs.sampler != nil {
		stream = &cutStream{whole: stream, keys: keysOf(rs.boundaries, slice)}
	}
	return stream, err
}

// allowLargest is for records that fit a workspace, but whose values and what a sink makes of them are on the heap.
func allowLargest(t *task.Task, largest int) error {
	if most := int(t.Env.Pool.MaxRecord()); largest > most/4 {
		return t.AllowRecord(min(largest, most))
	}
	return nil
}

// newLoader returns what gives a sorter its segments. Where many tasks have sent the same keys,
// their totals meet in a table first, so that only distinct keys are sorted.
func (rs *Runs) newLoader(step *task.Step, sorter *Sorter) (load func(segment) error, finish func() error) {
	nothing := func() error { return nil }
	if rs.presorted {
		return func(s segment) error {
			sorter.sorted = append(sorter.sorted, s)
			return nil
		}, nothing
	}
	const worthATable, buffer = 1 << 10, 32 << 10
	m, region := &rs.measure, sorter.buffer.bytes
	if !rs.foldsInTable() || m.Keys == nil || m.Records < max(worthATable, 2*m.Keys.count()) || len(region) < 8*buffer {
		return sorter.load, nothing
	}
	half := len(region) / 2 &^ (entrySize - 1)
	sorter.buffer = newBuffer(region[:half], 1, sortOverhead)
	shape, counted := rs.Values[0], &task.Step{Task: step.Task}
	var encoded []byte
	expected := int(m.Keys.count()) / max(1, len(rs.slices))
	f := newFolder(rs.Spec, counted, region[half+buffer:], expected+expected/8, true, func(key []byte, total schema.Ref) error {
		encoded = codec.AppendValue(shape, encoded[:0], total)
		return sorter.Add(Record{key, encoded})
	})
	f.isSure = true
	totals, records := batch.NewVector(shape.Go, batch.Capacity(shape.Go.Size())), make([]Record, batch.Capacity(shape.Go.Size()))
	fold := func(records []Record) error {
		for i, r := range records {
			f.keys.AddEncoded(r.Key)
			codec.DecodeValue(shape, r.Value, totals.At(int32(i)), &step.Task.Arena)
		}
		return f.fold(totals, batch.Range(0, len(records)), false)
	}
	load = func(s segment) error { return s.scan(step.Task, region[half:half+buffer:half+buffer], records, fold) }
	return load, func() error {
		step.RecordsIn += counted.Combined
		step.Combined += counted.Combined
		return f.close()
	}
}
