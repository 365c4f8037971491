package shuffle_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestOutputsComeInInputOrderHereAndThroughBlocks(t *testing.T) {
	job, shape := NewJob(t, 16<<20), lo.Must(schema.NewShape(reflect.TypeFor[int](), nil, "n"))
	key := lo.Must(codec.NewKey(shape, nil))
	spec := &shuffle.Spec{Key: key, Group: key.Project([]int{0}), Hash: key.Project([]int{0}), Values: []*schema.Shape{shape}}
	runs := &shuffle.Runs{Intake: shuffle.NewIntake(job.Env, spec, 1, false)}
	defer runs.Free()
	var blocks [][]byte
	for _, number := range []int{1, 0} {
		OK(t, InTask(job, pool.Need{Shares: 1}, func(step *task.Step) error {
			w := runs.NewWriter(step, shuffle.Origin{Task: number}, nil)
			for _, k := range []int{2, 1} {
				OK(t, w.Accept(schema.RefOf(&k), schema.RefOf(new(10*k+number))))
			}
			OK(t, w.Close())
			runs.Add(w.Output())
			return w.Output().Export(func(_ int, block []byte) error {
				blocks = append(blocks, bytes.Clone(block))
				return nil
			})
		}))
	}
	runs.Seal(shuffle.Even(1, 1))
	sent := func(yield func([]byte, error) bool) { _ = yield(blocks[0], nil) && yield(blocks[1], nil) }
	for _, imports := range []bool{false, true} {
		OK(t, InTask(job, pool.Need{Buffers: 1, Shares: 1}, func(step *task.Step) error {
			sorted := shuffle.Sorted(runs)
			if imports {
				sorted = lo.Must(shuffle.Import(step.Task, spec, 1, sent))
				defer sorted.Free()
			}
			groups, got := shuffle.NewGroups(step, spec, nil, lo.Must(sorted.Partition(step, shuffle.Slice{To: 1}))), []int{}
			for value := 0; groups.NextGroup(); {
				for groups.NextValue(schema.RefOf(&value), schema.RefOf(new(int))) {
					got = append(got, value)
				}
			}
			Equal(t, got, []int{10, 11, 20, 21})
			return groups.Err()
		}))
	}
	blocks[1][10] ^= 1
	Fails(t, InTask(job, pool.Need{Buffers: 1}, func(step *task.Step) error {
		return lo.T2(shuffle.Import(step.Task, spec, 1, sent)).B
	}), "wrong checksum")
}
