package shuffle

import (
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
	// Values holds the value's shape. Where several inputs meet there is one for each side, and each value then starts with a tag.
	Values []*schema.Shape
	// Fold, if set, makes Values[0] of the writers' Input. With FoldsLate, only the reducer merges.
	Fold      *Fold
	Input     *schema.Shape
	FoldsLate bool
	// IsJoined is set if the sides are read apart, and unsorted.
	IsJoined bool
	// HasCombiner says that writers will be given a Combiner.
	HasCombiner bool

	Hash       *codec.Projection
	Boundaries [][]byte
	Sampled    bool
	Custom     func(key, value schema.Ref, partitions int) int
}

// Combiner rewrites sorted groups of equal keys, passing what is left to write.
type Combiner func(groups *Groups, write func(key []byte, value schema.Ref) error) error

// Combines reports whether writers merge records.
func (s *Spec) Combines() bool { return s.HasCombiner || s.Fold != nil }

// foldsInTable is false with a custom partitioner, which may look at the value. Its records are merged by partition instead.
func (s *Spec) foldsInTable() bool { return s.Fold != nil && s.Custom == nil && !s.FoldsLate }

// foldsSorted reports whether writers merge what they have sorted.
func (s *Spec) foldsSorted() bool {
	return s.Fold != nil && !s.Fold.IsSum && !s.FoldsLate && (s.Custom != nil || codec.NewFlat(s.Values[0], nil) == nil)
}

// SortsToCombine reports whether writers sort their runs, whatever the budget.
func (s *Spec) SortsToCombine() bool { return s.HasCombiner || s.foldsSorted() && !s.Fold.Seldom }

// Intake is the side of one shuffle that tasks write to. It owns the memory of their runs.
type Intake struct {
	*Spec
	Partitions int
	// presorted is set if writers sort their runs.
	presorted bool
	// isKept is set if outputs may meet those of another run, so that none may depend on the others.
	isKept bool
	store  *spill.Store
	// distinct is how many keys the latest task combined, which the next sizes its table by.
	distinct atomic.Int64
	// sampler is nil unless there are ranges to choose.
	sampler *Sampler
}

// NewIntake returns an empty shuffle. With presort its writers sort their runs even if no combiner needs that.
func NewIntake(env *task.Env, spec *Spec, partitions int, presort bool) *Intake {
	presort = presort || spec.SortsToCombine()
	return &Intake{Spec: spec, Partitions: partitions, presorted: presort, store: env.NewStore(), sampler: NewSampler(spec, partitions)}
}

// NeedsPresorting reports whether Runs of about size bytes need their writers to sort, to be read with workspaces of this size.
// tasks is 0 if their number will follow the size.
func (s *Spec) NeedsPresorting(tasks int, size, workspace int64) bool {
	return s.Sampled || !s.IsJoined && tasks > 0 && (tasks == 1 || size/int64(tasks) > workspace/2)
}

// Free releases the runs. No task may be using them.
func (in *Intake) Free() { in.store.Free() }

// Origin places a writer's records among those with equal keys.
type Origin struct {
	// Port numbers the paths into the shuffle, in input order.
	Port int
	Task int
	Side int
}

// Output is what one Writer wrote.
type Output struct {
	Origin
	Samples   []Sample
	Measure   Measure
	intake    *Intake
	runs      []*run
	presorted bool
}
