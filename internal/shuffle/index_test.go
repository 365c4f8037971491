package shuffle_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

type numbered struct {
	Key    string
	Number int
}

// writeSampled writes each task's pairs, and returns the sealed shuffle and its size.
func writeSampled(t *testing.T, job *task.Job, tasks [][]numbered, ranges int) (_ *shuffle.Runs, size int64) {
	key := lo.Must(codec.NewKey(lo.Must(schema.NewShape(reflect.TypeFor[string](), nil, "key")), nil))
	value := lo.Must(schema.NewShape(reflect.TypeFor[int](), nil, "value"))
	spec := &shuffle.Spec{Key: key, Group: key.Project([]int{0}), Sampled: true, Values: []*schema.Shape{value}}
	runs := &shuffle.Runs{Intake: shuffle.NewIntake(job.Env, spec, ranges, true)}
	t.Cleanup(runs.Free)
	for number, pairs := range tasks {
		OK(t, InTask(job, pool.Need{Shares: 1}, func(step *task.Step) error {
			w := runs.NewWriter(step, shuffle.Origin{Task: number}, nil)
			for _, pair := range pairs {
				OK(t, w.Accept(schema.RefOf(&pair.Key), schema.RefOf(&pair.Number)))
			}
			OK(t, w.Close())
			runs.Add(w.Output())
			size += step.BytesOut
			return nil
		}))
	}
	runs.Seal(shuffle.Even(ranges, ranges))
	return runs, size
}

func decodeAll(t *testing.T, runs *shuffle.Runs, records shuffle.Records) (pairs []numbered) {
	OK(t, records(func(records []shuffle.Record) error {
		for _, r := range records {
			var pair numbered
			runs.Key.Decode(r.Key, schema.RefOf(&pair.Key), new(schema.Arena))
			codec.DecodeValue(runs.Values[0], r.Value, schema.RefOf(&pair.Number), new(schema.Arena))
			pairs = append(pairs, pair)
		}
		return nil
	}))
	return pairs
}

func byKeyAndNumber(a, b numbered) int {
	return cmp.Or(strings.Compare(a.Key, b.Key), a.Number-b.Number)
}

func TestSampledRangesHaveEachRecordOnceWhetherMergedOrNot(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	for range 40 {
		prefix, distinct, ranges := strings.Repeat("p", pick(0, 0, 40, 252, 300)), pick(1, 3, 200, 1<<30), pick(2, 7, 60)
		pairs := lo.Times(pick(0, 5, 900, 6000), func(i int) numbered {
			return numbered{fmt.Sprint(prefix, random.IntN(distinct)*pick(0, 1, 1, 1)), i}
		})
		job := NewJob(t, int64(pick(1, 16))<<20)
		runs, size := writeSampled(t, job, lo.Chunk(pairs, pick(100, 6000)), ranges)
		var merged []numbered
		var mergedBytes, unmergedBytes int64
		for _, slice := range shuffle.Even(ranges, ranges) {
			OK(t, InTask(job, pool.Need{Buffers: 1, Shares: 1}, func(step *task.Step) error {
				inOrder := decodeAll(t, runs, shuffle.RecordsOf(lo.Must(runs.Partition(step, slice))))
				unmerged := decodeAll(t, runs, runs.Side(0).Part(step.Task, step.Task.Buffer(), slice, &unmergedBytes))
				slices.SortFunc(unmerged, byKeyAndNumber)
				Equal(t, slices.Equal(unmerged, inOrder), true)
				if len(merged) > 0 && len(inOrder) > 0 && lo.LastOrEmpty(merged).Key == inOrder[0].Key {
					t.Errorf("two ranges have the key %s", inOrder[0].Key)
				}
				merged, mergedBytes = append(merged, inOrder...), mergedBytes+step.BytesIn
				return nil
			}))
		}
		slices.SortFunc(pairs, byKeyAndNumber)
		Equal(t, slices.Equal(merged, pairs), true)
		Equal(t, []int64{mergedBytes, unmergedBytes}, []int64{size, size})
	}
}

func TestTheFirstOfManyRangesReadsLittleMoreThanItsShare(t *testing.T) {
	job, read := NewJob(t, 16<<20), int64(0)
	job.Disk = spill.NewDisk(&HookFS{Garble: func(bytes []byte) { read += int64(len(bytes)) }}, t.TempDir(), 1, func() {})
	t.Cleanup(job.Disk.Close)
	for job.Pool.Hold(nil, 1<<10) { // So that all goes to disk.
	}
	pairs := lo.Times(200_000, func(i int) numbered { return numbered{fmt.Sprint("key-", i*7919%200_000), i} })
	runs, size := writeSampled(t, job, lo.Chunk(pairs, 50_000), 100)
	OK(t, InTask(job, pool.Need{Shares: 1}, func(step *task.Step) error {
		decodeAll(t, runs, shuffle.RecordsOf(lo.Must(runs.Partition(step, shuffle.Slice{To: 1}))))
		return nil
	}))
	if read == 0 || read > size/10 {
		t.Errorf("it read %d of %d bytes", read, size)
	}
}
