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
	// Values holds the value's shape. A join has one for each side, and each
	// value then starts with the number of its side.
	Values []*schema.Shape
	Merge  codec.Merge
	// MergesSeldom keeps writers from sorting for the sake of Merge.
	MergesSeldom bool
	// HasCombiner says that writers will be given a Combiner.
	HasCombiner bool

	Hash       *codec.Projection
	Boundaries [][]byte
	Sampled    bool
	Custom     func(key, value schema.Ref, partitions int) int
}

// Combiner rewrites sorted groups of equal keys, passing what is left to write.
type Combiner func(groups *Groups, write func(key []byte, value schema.Ref) error) error

// newFlat returns nil unless values can be merged as they are emitted. A custom
// partitioner may look at the value, so its records are merged by partition instead.
func (s *Spec) newFlat() *codec.Flat {
	if s.Merge == nil || s.Custom != nil {
		return nil
	}
	return codec.NewFlat(s.Values[0], s.Merge)
}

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
	presort = presort || spec.HasCombiner || spec.Merge != nil && !spec.MergesSeldom && spec.newFlat() == nil
	return &Intake{Spec: spec, Partitions: partitions, presorted: presort, store: env.NewStore(), sampler: NewSampler(spec, partitions)}
}

// NeedsPresorting reports whether Runs of about size bytes need their writers to sort, to be read with workspaces of this size.
func (s *Spec) NeedsPresorting(partitions int, size, workspace int64) bool {
	return s.Sampled || partitions == 1 || size/int64(partitions) > workspace/2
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
	intake    *Intake
	runs      []*run
	presorted bool
}
