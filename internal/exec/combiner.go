package exec

import (
	"bytes"
	"errors"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// newCombiner runs a reducer as the combiner of the shuffle before s, and holds
// it to what keeps the result independent of how often it runs.
func (c *chain) newCombiner(s *plan.Stage, from *task.Step) shuffle.Combiner {
	spec := s.Shuffle
	stage := s.Inputs[0].Stage
	stage.Name = "combiner of " + stage.Name
	step := &task.Step{Task: c.task, Stage: &stage, Index: from.Index, IsCombiner: true}
	var groups *shuffle.Groups
	var write func([]byte, schema.Ref) error
	var encoded []byte
	step.Next = checkRecords(task.ConsumerFunc(func(key, value schema.Ref) error {
		if groups == nil {
			return errors.New("a combiner may emit only from Reduce")
		}
		if encoded = spec.Key.Append(encoded[:0], key); !bytes.Equal(encoded, groups.EncodedKey()) {
			return errors.New("a combiner may not change the key")
		}
		return write(encoded, value)
	}), spec.Key.Shape, spec.Values[0])
	reducer := c.instantiate(&c.combiners, spec.Combiner, step, false)
	return func(sorted *shuffle.Groups, out func([]byte, schema.Ref) error) error {
		groups, write = sorted, out
		outer := c.task.Locate
		c.task.Locate = sorted.Locate
		defer func() { groups, c.task.Locate = nil, outer }()
		return Guard(step, func() error { return reducer.Reduce(sorted) })
	}
}
