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
	"github.com/mr2/mr2/internal/storage/local"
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

// discarding is a file system whose scratch files list what is discarded, and lose it.
type discarding struct {
	local.FS
	storage.Scratch
	ranges [][2]int64
}

func (d *discarding) CreateScratch(dir string) (_ storage.Scratch, err error) {
	d.Scratch, err = d.FS.CreateScratch(dir)
	return d, err
}

func (d *discarding) Discard(offset, length int64) {
	d.ranges = append(d.ranges, [2]int64{offset, length})
	lo.Must(d.WriteAt(make([]byte, length), offset))
}

func TestAStoreDiscardsItsNeighbouringBlobsTogetherAndSparesAnothers(t *testing.T) {
	const page = 4096
	files, pages := new(discarding), make([]byte, page)
	disk := spill.NewDisk(files, t.TempDir(), 1, func() {})
	defer disk.Close()
	freed, kept := spill.NewStore(nil, disk), spill.NewStore(nil, disk)
	blobs := lo.Map([]*spill.Store{freed, freed, kept, freed, freed, freed}, func(store *spill.Store, _ int) *spill.Blob {
		w := store.NewWriter(make([]byte, page), pages)
		OK(t, w.Write(make([]byte, 5000)))
		return lo.Must(w.Close())
	})
	freed.Free()
	Equal(t, files.ranges, [][2]int64{{0, 4 * page}, {6 * page, 6 * page}})
	OK(t, blobs[2].ReadAt(make([]byte, 5000), 0, pages))
}
