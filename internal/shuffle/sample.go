package shuffle

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sync"
)

const (
	samplesPerRange = 64
	maxSamples      = 16 << 10
	// maxSampleKey is where sampled keys are cut. A boundary that is a prefix
	// of a group's key still falls between groups.
	maxSampleKey = 255
)

// sampler keeps the keys of the records with the lowest priorities. A priority
// is a hash of the record's task and position, so the sample is uniform,
// bounded, and the same in whatever order tasks finish.
type sampler struct {
	size      int
	threshold uint64
	samples   []Sample
}

// Sample is a sampled key.
type Sample struct {
	Priority uint64
	Key      []byte
}

// Sampler chooses a shuffle's ranges from the samples of its tasks. A nil one has none to choose.
type Sampler struct {
	mu   sync.Mutex
	kept sampler
}

// NewSampler returns nil unless the shuffle has several sampled ranges.
func NewSampler(spec *Spec, ranges int) *Sampler {
	if !spec.Sampled || ranges == 1 {
		return nil
	}
	return &Sampler{kept: sampler{size: min(maxSamples, samplesPerRange*ranges), threshold: math.MaxUint64}}
}

// Add takes in one task's samples. Tasks may call it at the same time.
func (s *Sampler) Add(samples []Sample) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.kept.add(samples...)
	}
}

// forTask returns a sampler that passes over what can no longer count.
func (s *Sampler) forTask() sampler {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sampler{size: s.kept.size, threshold: s.kept.threshold}
}

// Boundaries returns the first key of each range but the first, and drops the samples.
func (s *Sampler) Boundaries(ranges int) [][]byte {
	if s == nil {
		return nil
	}
	defer func() { s.kept.samples = nil }()
	return s.kept.boundaries(ranges)
}

// priorityOf is a bijection, so no two positions tie.
func priorityOf(position uint64) uint64 {
	position = (position ^ position>>31) * 0x9E3779B97F4A7C15
	position = (position ^ position>>29) * 0xBF58476D1CE4E5B9
	return position ^ position>>32
}

func (s *sampler) add(samples ...Sample) {
	if s.samples = append(s.samples, samples...); len(s.samples) >= 2*s.size {
		s.prune()
	}
}

func (s *sampler) prune() {
	if len(s.samples) > s.size {
		slices.SortFunc(s.samples, func(a, b Sample) int { return cmp.Compare(a.Priority, b.Priority) })
		s.samples = slices.Delete(s.samples, s.size, len(s.samples))
		s.threshold = min(s.threshold, s.samples[s.size-1].Priority)
	}
}

// boundaries gives each range
// its share of what the earlier ones left, so a hot key does not empty its
// neighbours. With few distinct keys there are fewer boundaries.
func (s *sampler) boundaries(ranges int) [][]byte {
	s.prune()
	keys := make([][]byte, len(s.samples))
	for i, sample := range s.samples {
		keys[i] = sample.Key
	}
	slices.SortFunc(keys, bytes.Compare)
	var boundaries [][]byte
	for ; ranges > 1 && len(keys) > 0; ranges-- {
		// Cut before the key at the fair share, or after it if it opens this range.
		next, _ := slices.BinarySearchFunc(keys, keys[len(keys)/ranges], bytes.Compare)
		for next < len(keys) && bytes.Equal(keys[next], keys[0]) {
			next++
		}
		if keys = keys[next:]; len(keys) > 0 {
			boundaries = append(boundaries, keys[0])
		}
	}
	return boundaries
}
