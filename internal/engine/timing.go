package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

// Spread compares the largest of some tasks, running ones included, with a typical one.
type Spread struct {
	MedianRecords, MostRecords int64
	MedianTime, LongestTime    time.Duration
}

// maxKept bounds the tasks that medians are taken from.
const maxKept = 2048

// timing sums up the tasks that start at one stage.
type timing struct {
	total, longest time.Duration
	most           int64
	// samples counts how often each stage was found running in them, by ID.
	samples map[int]int64
	// kept has one of every 2^halvings tasks, of which there were count.
	kept            []size
	count, halvings int
}

type size struct {
	records int64
	time    time.Duration
}

func (r *recorder) timingOf(head int) *timing {
	if r.timings[head] == nil {
		r.timings[head] = new(timing)
	}
	return r.timings[head]
}

func (t *timing) add(a Attempt) {
	elapsed := a.End.Sub(a.Start)
	t.total += elapsed
	if a.IsReused {
		return
	}
	t.longest, t.most = max(t.longest, elapsed), max(t.most, a.Records)
	if len(t.kept) == maxKept {
		t.kept = lo.Filter(t.kept, func(_ size, i int) bool { return i%2 == 0 })
		t.halvings++
	}
	if t.count%(1<<t.halvings) == 0 {
		t.kept = append(t.kept, size{a.Records, elapsed})
	}
	t.count++
}

func (t *timing) addSamples(samples map[int]int64) {
	if t.samples == nil {
		t.samples = samples
		return
	}
	for id, count := range samples {
		t.samples[id] += count
	}
}

func (t *timing) spread() Spread {
	if len(t.kept) == 0 {
		return Spread{}
	}
	records := slices.Sorted(slices.Values(lo.Map(t.kept, func(s size, _ int) int64 { return s.records })))
	times := slices.Sorted(slices.Values(lo.Map(t.kept, func(s size, _ int) time.Duration { return s.time })))
	middle := (len(t.kept) - 1) / 2
	return Spread{records[middle], t.most, times[middle], t.longest}
}

// divideTime shares out the time of each head's tasks by its samples. Without any, as on a cluster, the head has it all.
func (r *recorder) divideTime(progress []Progress) {
	timings := lo.MapValues(r.timings, func(t *timing, _ int) *timing {
		own := *t
		own.samples, own.kept = maps.Clone(t.samples), slices.Clone(t.kept)
		return &own
	})
	for t, running := range r.running {
		a := running.Attempt
		a.End, a.Records = time.Now(), t.Advance().Rows
		if timings[a.Stage] == nil {
			timings[a.Stage] = new(timing)
		}
		timings[a.Stage].add(a)
		timings[a.Stage].addSamples(t.Samples())
	}
	for head, t := range timings {
		progress[head].Spread = t.spread()
		all := lo.Sum(lo.Values(t.samples))
		if all == 0 {
			progress[head].Time += t.total
		}
		for id, count := range t.samples {
			progress[id].Time += time.Duration(float64(t.total) * float64(count) / float64(all))
		}
	}
}
