package spill_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/storage"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestMain(m *testing.M) { Main(m, "30") }

func TestABlobReadsAlikeInMemoryEvictedAndOnDisk(t *testing.T) {
	job := NewJob(t, 1<<20)
	rapid.Check(t, func(t *rapid.T) {
		store, pages := job.NewStore(), make([]byte, 8<<10)
		defer store.Free()
		w := store.NewWriter(make([]byte, 8<<10), pages)
		var want []byte
		for i, size := range rapid.SliceOfN(rapid.IntRange(1, 100_000), 1, 12).Draw(t, "sizes") {
			piece := make([]byte, size)
			lo.Must(rand.NewChaCha8([32]byte{byte(i)}).Read(piece))
			OK(t, w.Write(piece))
			want = append(want, piece...)
			if rapid.Bool().Draw(t, "evict") {
				OK(t, store.Evict())
			}
		}
		blob, from := lo.Must(w.Close()), rapid.IntRange(0, len(want)-1).Draw(t, "from")
		got := make([]byte, len(want)-from)
		OK(t, blob.ReadAt(got, int64(from), pages))
		Equal(t, bytes.Equal(got, want[from:]), true)
	})
	Equal(t, job.Pool.Hold(nil, 256<<10), true) // All was given back.
}

func TestADamagedPageIsFound(t *testing.T) {
	disk, pages := spill.NewDisk(&HookFS{Garble: func(read []byte) { read[100] ^= 1 }}, t.TempDir(), 1, func() {}), make([]byte, 4096)
	defer disk.Close()
	w := spill.NewStore(nil, disk).NewWriter(make([]byte, 4096), pages)
	OK(t, w.Write(make([]byte, 1000)))
	Equal(t, errors.Is(lo.Must(w.Close()).ReadAt(make([]byte, 1), 0, pages), storage.ErrCorrupt), true)
}
