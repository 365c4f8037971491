package task

import (
	"fmt"
	"sync/atomic"
)

// MaxCounters is the most distinct counters that a task may use.
const MaxCounters = 10000

// Figures are a stage's built-in counters.
type Figures struct {
	RecordsIn, RecordsOut int64
	BytesIn, BytesOut     int64
	Groups, Combined      int64
	Spills, SpilledBytes  int64
	// Dropped counts the rows that a join's filter of keys kept out of its shuffle.
	Dropped int64
	// In records.
	LargestPartition, LargestGroup int64
	// Hot is the commonest key among those that reach a reducer or a join.
	Hot HotKey
	// Routes has a bit for each of the first 64 labelled outputs, if the stage has written to it.
	Routes uint64
}

// Add takes in another task's figures.
func (f *Figures) Add(other Figures) {
	f.RecordsIn += other.RecordsIn
	f.RecordsOut += other.RecordsOut
	f.BytesIn += other.BytesIn
	f.BytesOut += other.BytesOut
	f.Groups += other.Groups
	f.Combined += other.Combined
	f.Dropped += other.Dropped
	f.Hot.add(other.Hot)
	f.Routes |= other.Routes
	f.Spills += other.Spills
	f.SpilledBytes += other.SpilledBytes
	f.LargestPartition = max(f.LargestPartition, other.LargestPartition)
	f.LargestGroup = max(f.LargestGroup, other.LargestGroup)
}

// CountSpill records a blob of which this many bytes went to disk.
func (f *Figures) CountSpill(bytes int64) {
	if bytes > 0 {
		f.Spills++
		f.SpilledBytes += bytes
	}
}

// CounterName identifies a user's counter.
type CounterName struct{ Group, Name string }

// Counter returns the task's counter of this name.
func (s *Step) Counter(name CounterName) *atomic.Int64 {
	t := s.Task
	t.mu.Lock()
	defer t.mu.Unlock()
	if counter, ok := t.counters[name]; ok {
		return counter
	}
	counter := new(atomic.Int64)
	if len(t.counters) >= MaxCounters {
		_ = s.Fail(fmt.Errorf("counter %q in group %q is past the limit of %d counters", name.Name, name.Group, MaxCounters))
		return counter
	}
	if t.counters == nil {
		t.counters = map[CounterName]*atomic.Int64{}
	}
	t.counters[name] = counter
	return counter
}

func (t *Task) publish() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.published = t.published[:0]
	for _, s := range t.steps {
		t.published = append(t.published, s.Figures)
	}
	if len(t.steps) > 0 {
		t.advance = t.measureAdvance()
	}
}

// Totals are the figures of each stage, by ID, and the users' counters.
type Totals struct {
	Stages   []Figures
	Counters map[CounterName]int64
}

// NewTotals returns totals of nothing.
func NewTotals(stages int) Totals {
	return Totals{Stages: make([]Figures, stages), Counters: map[CounterName]int64{}}
}

// Add takes in other totals of the same plan.
func (t *Totals) Add(other Totals) {
	for id, figures := range other.Stages {
		t.Stages[id].Add(figures)
	}
	for name, count := range other.Counters {
		t.Counters[name] += count
	}
}

// Report adds what the task last published to totals.
func (t *Task) Report(totals *Totals) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, figures := range t.published {
		totals.Stages[t.steps[i].Stage.ID].Add(figures)
	}
	for name, counter := range t.counters {
		totals.Counters[name] += counter.Load()
	}
}

// RecordsRead returns how many records the task's first step, a reducer or a source, has read.
func (t *Task) RecordsRead() int64 {
	if head := t.steps[0]; head.RecordsIn > 0 {
		return head.RecordsIn
	}
	return t.steps[0].RecordsOut
}

// Forget drops the figures and counters so far.
func (t *Task) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps, t.published, t.counters, t.rejected = t.steps[:1], nil, nil, nil
	t.steps[0].Figures = Figures{}
}
