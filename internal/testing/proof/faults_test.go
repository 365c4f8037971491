package proof

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/table"
)

// An operation that writes is half done when it fails, so each of those is a short write too.
func TestAFaultInAnyOperationLosesNothing(t *testing.T) {
	t.Parallel()
	base, dir := newSite(t), lo.Must(filepath.EvalSymlinks(t.TempDir()))
	before, needsSpace := Tree(t, base.dir), []string{"create", "write", "mkdir", "scratch", "spill", "sync"}
	for _, fault := range []error{syscall.EIO, syscall.ENOSPC} {
		failed, survived := 0, 0
		for target := int64(1); ; target += int64(stride()) {
			var count atomic.Int64
			s, faulty := base.clone(t, dir), &HookFS{Before: func(op, _ string) error {
				if errors.Is(fault, syscall.EIO) && count.Add(1) == target ||
					errors.Is(fault, syscall.ENOSPC) && slices.Contains(needsSpace, op) && count.Add(1) >= target {
					return fault
				}
				return nil
			}}
			err := s.on(faulty).write(2)
			Equal(t, faulty.StillOpen(), 0)
			if err != nil {
				failed++
				Equal(t, []any{target, errors.Is(err, fault), Tree(t, dir)}, []any{target, true, before})
				continue
			}
			version, err := s.version(int(target))
			OK(t, err)
			Equal(t, []any{target, version, s.leftovers(t)}, []any{target, int64(2), []string{}})
			if count.Load() < target {
				break
			}
			survived++
		}
		t.Logf("%v: %d faults failed the job, and it survived %d", fault, failed, survived)
		Equal(t, failed > 5, true)
	}
}

func TestAFlippedBitInASpillIsNamed(t *testing.T) {
	base, dir := newSite(t), lo.Must(filepath.EvalSymlinks(t.TempDir()))
	random, flips := rand.New(rand.NewPCG(1, 1)), 0
	for target := 1; ; target, flips = target+stride(), flips+1 {
		reads := 0
		err := base.clone(t, dir).on(&HookFS{Garble: func(read []byte) {
			reads++
			if reads == target {
				read[random.IntN(len(read))] ^= 1 << random.IntN(8)
			}
		}}).write(2)
		if reads < target {
			OK(t, err)
			break
		}
		Fails(t, err, "mr2-spill-", job.ErrCorrupt.Error())
	}
	t.Logf("%d flips", flips)
	Equal(t, flips > 0, true)
}

func TestAFlippedBitInAWarehouseIsNamed(t *testing.T) {
	w := Warehouse(t, "create table t (n bigint); setproject a=b;"+Upload(t, "t", "1\n2")+"add file '"+File(t, "f", "text")+"'")
	flips := 0
	for name, content := range Tree(t, os.Getenv("MR2_WAREHOUSE")) {
		path := filepath.Join(os.Getenv("MR2_WAREHOUSE"), name)
		for at := 0; at < len(content); at, flips = at+stride(), flips+1 {
			flipped := []byte(content)
			flipped[at] ^= 1 << (at % 8)
			OK(t, os.WriteFile(path, flipped, 0o666))
			source, mode := table.Read[int64](w, "t"), sqlmode.Lot
			if at%97 == 0 && HasCgo {
				source = sqlmode.Query[int64](w, "FROM t")
			} else if at%97 == 1 && HasCgo {
				mode = sqlmode.SQL
			}
			_, err := job.Run(t.Context(), pipeline.From(source).To(pipeline.Discard()).
				Using(table.NewFileResource(w, "f")), sqlmode.Use(mode), OnFS(&HookFS{}))
			Fails(t, err, filepath.Base(name))
			if !errors.Is(err, job.ErrCorrupt) {
				Fails(t, err, "format version")
			}
		}
		OK(t, os.WriteFile(path, []byte(content), 0o666))
	}
	t.Logf("%d flips", flips)
	Equal(t, Script(t, w, "read t"), "1\n2\n")
}
