package shuffle

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/storage/local"
	"github.com/mr2/mr2/internal/task"
)

// newStep returns a step with one share of a budget.
func newStep(t testing.TB, memory int64) *task.Step {
	p := lo.Must(pool.New(pool.Limits{Memory: memory, Workers: 1}))
	t.Cleanup(lo.Must(p.Admit(context.Background(), 1)))
	need := pool.Need{Buffers: task.OwnBuffers, Shares: 1}
	slot, disk := lo.Must(p.Acquire(context.Background(), need, true)), spill.NewDisk(local.FS{}, t.TempDir(), 1, func() {})
	running := task.New(context.Background(), &task.Env{Pool: p, Disk: disk}, slot, need)
	t.Cleanup(func() {
		running.End()
		disk.Close()
		slot.Release()
	})
	return running.NewStep(&task.Stage{}, 0)
}

// randomRecords numbers records in their values. No key is a prefix of another.
func randomRecords(random *rand.Rand, n int, prefix, alphabet string, longest int) []Record {
	return lo.Times(n, func(i int) Record {
		key := []byte(prefix)
		for range random.IntN(longest + 1) {
			key = append(key, alphabet[random.IntN(len(alphabet))])
		}
		return Record{append(key, 1), binary.AppendUvarint(nil, uint64(i))}
	})
}

func TestTheSorterIsStableOnAnyKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	for i := range 60 {
		alphabet := []string{"ab", "0123456789", "\x00\x02\x80\xff", "abcdefghijklmnopqrstuvwxyz"}[i%4]
		records := randomRecords(random, pick(0, 1, 25, 3000, 30_000), strings.Repeat("p", pick(0, 7, 8, 40, 300)), alphabet,
			pick(1, 4, 9, 30))
		byKey := func(a, b Record) int { return bytes.Compare(a.Key, b.Key) }
		if i%5 == 0 {
			slices.SortFunc(records, byKey)
		}
		sorter := NewSorter(newStep(t, int64(pick(1, 16))<<20))
		for _, r := range records {
			lo.Must0(sorter.Add(r))
		}
		slices.SortStableFunc(records, byKey)
		lo.Must0(sorter.Drain(func(r Record) error {
			if !bytes.Equal(r.Key, records[0].Key) || !bytes.Equal(r.Value, records[0].Value) {
				t.Fatalf("case %d: got %q, want %q", i, r, records[0])
			}
			records = records[1:]
			return nil
		}))
		if len(records) > 0 {
			t.Fatalf("case %d: %d records were lost", i, len(records))
		}
	}
}

const benchmarkRecords = 200_000

func filledSorter(step *task.Step, pieces int) *Sorter {
	sorter := NewSorter(step)
	for range pieces {
		lo.Must0(sorter.flush())
		for _, r := range randomRecords(rand.New(rand.NewPCG(uint64(len(sorter.sorted)), 1)), benchmarkRecords/pieces, "acct-",
			"0123456789", 14) {
			lo.Must0(sorter.Add(r))
		}
	}
	return sorter
}

func BenchmarkSort(b *testing.B) {
	sorter := filledSorter(newStep(b, 256<<20), 1)
	for b.ReportAllocs(); b.Loop(); {
		sorter.buffer.sorted()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/benchmarkRecords, "ns/record")
}

func BenchmarkMerge(b *testing.B) {
	sorter := filledSorter(newStep(b, 256<<20), 64)
	for b.ReportAllocs(); b.Loop(); {
		lo.Must0(sorter.Drain(func(Record) error { return nil }))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/benchmarkRecords, "ns/record")
}
