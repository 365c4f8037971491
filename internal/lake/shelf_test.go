package lake_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/iceberg"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/s3"
)

func (l lake) shelf() string {
	return filepath.Join(l.dir, "default.db", ".mr2-ledger-"+l.table().Metadata().TableUUID().String())
}

func (l lake) shelved() []string { return lo.Must(filepath.Glob(l.shelf() + "/*")) }

func (l lake) tidy() {
	lo.Must(iceberg.Compact(l.t.Context(), l, "default.t", iceberg.JobOptions(job.Storage(s3.Storage()))))
	OK(l.t, iceberg.Expire(l.t.Context(), l, "default.t", 0))
}

func TestShelvedInputsStayLoadedThroughRollbacksAndAnyCleaning(t *testing.T) {
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		l := newLakeIn(t, filepath.Join(t.TempDir(), "my lake"))
		testShelf(t, l)
		Equal(t, len(l.shelved()), 2) // Of five, the last is left, and the one that its commit replaced.
	})
	t.Run("s3", func(t *testing.T) { testShelf(t, newLakeOnS3(t)) })
}

func testShelf(t *testing.T, l lake) {
	inbox := t.TempDir()
	OK(t, l.loadUpTo(inbox, 300))
	first := l.head()
	OK(t, l.loadUpTo(inbox, 600)) // Its volume takes in the first one.
	OK(t, iceberg.Expire(t.Context(), l, "default.t", time.Hour))
	if l.dir != "" { // The library trips over the emptied folders that the tests' S3 server lists.
		lo.Must(l.table().DeleteOrphanFiles(t.Context(), table.WithFilesOlderThan(0)))
	}
	l.moveTo(first)
	OK(t, l.loadUpTo(inbox, 601))
	l.tidy()

	moved := filepath.Join(t.TempDir(), "moved")
	OK(t, os.Rename(inbox, moved))
	for _, n := range []int64{602, 603} {
		OK(t, l.loadUpTo(moved, n))
		l.tidy()
	}
	Equal(t, l.numbers(), lo.RangeFrom[int64](0, 603))
	if size := len(fmt.Sprint(l.table().Properties())); size > 3000 {
		t.Errorf("the properties take %d bytes", size)
	}
}

func TestALostOrDamagedVolumeStopsTheJobUntilItIsBack(t *testing.T) {
	t.Parallel()
	l, inbox := newLake(t), t.TempDir()
	OK(t, l.loadUpTo(inbox, 300))
	path := l.shelved()[0]
	whole := lo.Must(os.ReadFile(path))
	for _, size := range []int{0, len(whole) / 2} {
		OK(t, os.WriteFile(path, whole[:size], 0o666))
		Fails(t, l.loadUpTo(inbox, 301), filepath.Base(path), "corrupt")
	}
	OK(t, os.Remove(path))
	Fails(t, l.loadUpTo(inbox, 301), filepath.Base(path), "put its folder back")
	OK(t, os.WriteFile(path, whole, 0o666))
	OK(t, l.loadUpTo(inbox, 301))
	Equal(t, l.numbers(), lo.RangeFrom[int64](0, 301))
}

func TestVolumesStayInThePropertiesIfTheShelfIsOutOfReach(t *testing.T) {
	t.Parallel()
	l, inbox := newLake(t), t.TempDir()
	OK(t, l.loadUpTo(inbox, 1))
	OK(t, os.WriteFile(l.shelf(), nil, 0o666))
	OK(t, l.loadUpTo(inbox, 300))
	l.tidy()
	OK(t, os.Remove(l.shelf()))
	OK(t, l.loadUpTo(inbox, 600))
	OK(t, l.loadUpTo(inbox, 601))
	Equal(t, l.numbers(), lo.RangeFrom[int64](0, 601))
}

func TestAnExpiryOrADeathAtAnyCallOfTheCatalogLosesNoVolume(t *testing.T) {
	for name, happen := range map[string]func(l lake, isFirst bool) error{
		"death": func(lake, bool) error { return errors.New("it died") },
		"expiry": func(l lake, isFirst bool) error {
			if isFirst {
				OK(l.t, iceberg.Expire(l.t.Context(), l, "default.t", 0))
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for at, calls := int64(0), int64(1); at < calls; at++ {
				l, inbox, count := newLake(t), t.TempDir(), new(atomic.Int64)
				OK(t, l.loadUpTo(inbox, 260))
				faulty := l
				faulty.Catalog = faultyCatalog{l, func() error {
					if n := count.Add(1) - 1; n >= at {
						return happen(l, n == at)
					}
					return nil
				}}
				err := faulty.loadUpTo(inbox, 520)
				calls = count.Load()
				l.tidy()
				OK(t, l.loadUpTo(inbox, 521))
				if got := l.numbers(); !slices.Equal(got, lo.RangeFrom[int64](0, 521)) {
					t.Fatalf("call %d, with the error %v, left %d rows", at, err, len(got))
				}
			}
		})
	}
}

// The fixture has loaded 300 files from an inbox that is gone, and then one more. Never make it again.
func TestALedgerOfVersion2AndItsShelfOpen(t *testing.T) {
	l := openFixture(t, "shelved-1")
	OK(t, l.loadUpTo(t.TempDir(), 302))
	Equal(t, l.numbers(), lo.RangeFrom[int64](0, 302))
}
