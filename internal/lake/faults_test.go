package lake_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/iceberg"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
)

// faultyCatalog asks before each call, and after each commit.
type faultyCatalog struct {
	catalog.Catalog
	fault func() error
}

func (c faultyCatalog) LoadTable(ctx context.Context, id table.Identifier) (*table.Table, error) {
	if err := c.fault(); err != nil {
		return nil, err
	}
	return c.Catalog.LoadTable(ctx, id)
}

func (c faultyCatalog) CommitTable(
	ctx context.Context, id table.Identifier, requirements []table.Requirement, updates []table.Update,
) (table.Metadata, string, error) {
	if err := c.fault(); err != nil {
		return nil, "", err
	}
	metadata, location, err := c.Catalog.CommitTable(ctx, id, requirements, updates)
	return metadata, location, cmp.Or(err, c.fault())
}

// change is one kind of commit to a table that holds a1 and a2, in a file each.
type change struct {
	name string
	// after is what state gives once it has committed.
	after string
	run   func(l lake, c catalog.Catalog, options ...job.Option) error
}

const unchanged = "a1 a2 in 2 files"

func (l lake) state() string {
	return fmt.Sprintf("%s in %d files", describe(read[account](l)), len(l.paths()))
}

func changes() []change {
	return []change{
		{"append", "a1 a2 a3 in 3 files", func(l lake, c catalog.Catalog, options ...job.Option) error {
			return l.run(from(accounts("a3")...).To(iceberg.Write(c, "default.t")), options...)
		}},
		{"upsert", "b1:a1 a2 in 2 files", func(l lake, c catalog.Catalog, options ...job.Option) error {
			sink := iceberg.Write(c, "default.t", iceberg.Upsert("ID"), iceberg.DeleteWhen("Gone"))
			return l.run(from(edit{1, "b", false}).To(sink), options...)
		}},
		{"delete", "a2 in 1 files", func(l lake, c catalog.Catalog, options ...job.Option) error {
			_, err := iceberg.Delete(l.t.Context(), c, "default.t", iceberg.Where("ID", "=", 1), iceberg.JobOptions(options...))
			return err
		}},
		{"compaction", "a1 a2 in 1 files", func(l lake, c catalog.Catalog, options ...job.Option) error {
			_, err := iceberg.Compact(l.t.Context(), c, "default.t", iceberg.JobOptions(options...))
			return err
		}},
	}
}

// breakAt makes the change while one step of the catalog or the file system fails or, if it dies, all from that step on.
// It reports whether the change had committed, and whether it reached the step.
func (c change) breakAt(t *testing.T, at int64, dies bool) (isCommitted, isReached bool) {
	l, steps, key := newLake(t), new(atomic.Int64), job.IdempotencyKey(lo.Ternary(dies, "k", ""))
	l.add("a1")
	l.add("a2")
	fault := func() error {
		if n := steps.Add(1); n == at || n > at && dies {
			return errors.New("it broke")
		}
		return nil
	}
	files := &HookFS{Before: func(op, _ string) error {
		if slices.Contains([]string{"stat", "readdir", "close", "read"}, op) && steps.Load() < at {
			return nil
		}
		return fault()
	}}
	err := c.run(l, faultyCatalog{l, fault}, key, OnFS(files))
	left, want := l.state(), lo.Ternary(err == nil, c.after, unchanged)
	if left != want && (left != c.after || !errors.Is(err, job.ErrInDoubt)) {
		t.Fatalf("step %d left %q, with the error %v", at, left, err)
	}
	if err != nil {
		OK(t, c.run(l, l, key))
	}
	Equal(t, []any{at, l.state(), len(l.table().Metadata().Snapshots())}, []any{at, c.after, 3})
	return left == c.after, steps.Load() >= at
}

func TestAFaultOrDeathAtAnyStepLeavesEachRowOnce(t *testing.T) {
	stride := lo.Ternary[int64](testing.Short(), 7, 1)
	for _, c := range changes() {
		for name, dies := range map[string]bool{"fault": false, "death": true} {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				outcomes := map[bool]int{}
				for at, goesOn := int64(1), true; goesOn; at += stride {
					var isCommitted bool
					isCommitted, goesOn = c.breakAt(t, at, dies)
					outcomes[isCommitted]++
				}
				t.Log(outcomes)
				Equal(t, len(outcomes), 2)
			})
		}
	}
}
