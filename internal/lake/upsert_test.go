package lake_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/iceberg"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

type account struct {
	ID   int64
	Day  string
	Note *string
}

// edit lacks the Note.
type edit struct {
	ID   int64
	Day  string
	Gone bool
}

// accounts makes a row of each word, such as a1: a day and an ID.
func accounts(words string) []account {
	return lo.Map(strings.Fields(words), func(word string, _ int) account { return account{int64(word[1] - '0'), word[:1], &word} })
}

func (l lake) add(words string) {
	l.t.Helper()
	OK(l.t, l.run(from(accounts(words)...).To(l.sink(iceberg.Create("Day")))))
}

func (l lake) merging() pipeline.Sink {
	return l.sink(iceberg.Create("Day"), iceberg.Upsert("ID"), iceberg.DeleteWhen("Gone"))
}

func describe(rows []account) string {
	slices.SortStableFunc(rows, func(a, b account) int { return cmp.Compare(a.ID, b.ID) })
	words := lo.Map(rows, func(a account, _ int) string {
		if word := fmt.Sprint(a.Day, a.ID); word == lo.FromPtr(a.Note) {
			return word
		}
		return fmt.Sprint(a.Day, a.ID, ":", lo.FromPtr(a.Note))
	})
	return strings.Join(words, " ")
}

func (l lake) has(words string) {
	l.t.Helper()
	Equal(l.t, describe(read[account](l)), words)
}

func (l lake) paths() []string {
	tasks := lo.Must(l.table().Scan().PlanFiles(l.t.Context()))
	return lo.Map(tasks, func(t table.FileScanTask, _ int) string { return t.File.FilePath() })
}

func TestAnUpsertRewritesOnlyTheFilesOfItsKeys(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.add("a1 a2 b3 b5 c4 d9")
	before := l.paths()
	changes := from(edit{1, "x", true}, edit{1, "e", false}, edit{4, "c", false}, edit{4, "", true}, edit{6, "a", false}, edit{7, "", true})
	OK(t, l.run(changes.To(l.merging()), job.IdempotencyKey("night")))
	l.has("e1:a1 a2 b3 b5 a6: d9")
	Equal(t, len(lo.Intersect(before, l.paths())), 2)
	Equal(t, len(l.table().Metadata().Snapshots()), 2)
	Equal(t, l.table().Schema().NumFields(), 3)

	head := l.head()
	OK(t, l.run(from(edit{2, "", true}).To(l.merging()), job.IdempotencyKey("night")))
	OK(t, l.run(from[edit]().To(l.merging())))
	Fails(t, l.run(from(account{}).To(l.sink(iceberg.Upsert("Note")))), "NULL in the key")
	Fails(t, l.run(from(struct{ ID int64 }{8}).To(l.sink(iceberg.Upsert("ID")))), "a key is new", `"Day"`)
	Fails(t, l.run(from(edit{}).To(l.sink(iceberg.DeleteWhen("Gone")))), "needs Upsert")
	Fails(t, l.run(from(edit{}).To(l.sink(iceberg.Upsert("ID"), iceberg.Replace()))), "only one of")
	Equal(t, l.head(), head)
}

func TestRowsThatMoveFromManySmallFilesShareFiles(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	spread := func(day func(i int) int) []account {
		return lo.Times(100, func(i int) account { return account{ID: int64(i), Day: fmt.Sprint("d", day(i))} })
	}
	before, after := spread(func(i int) int { return i / 10 }), spread(func(i int) int { return i % 10 })
	OK(t, l.run(from(before...).To(l.sink(iceberg.Create("Day")))))
	OK(t, l.run(from(after...).To(l.sink(iceberg.Upsert("ID")))))
	l.has(describe(after))
	Equal(t, len(l.paths()), 10)
}

func TestUpsertsAgreeWithAMap(t *testing.T) {
	t.Parallel()
	l, want := newLake(t), map[int64]account{}
	l.add("")
	edits := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) edit {
		return edit{rapid.Int64Range(-3000, 3000).Draw(t, "id"), rapid.StringMatching("[abc]").Draw(t, "day"), rapid.Bool().Draw(t, "gone")}
	}), 4000, 4000)
	for round := range 4 {
		changes := edits.Example(round)
		for _, e := range changes {
			want[e.ID] = account{ID: e.ID, Day: e.Day}
			if e.Gone {
				delete(want, e.ID)
			}
		}
		OK(t, l.run(from(changes...).To(l.merging()), ForceSpills(round%2 == 1), job.Memory(64<<20)))
		l.has(describe(slices.Collect(maps.Values(want))))
	}
}

func TestEachTypeOfKeyFindsItsRow(t *testing.T) {
	t.Parallel()
	l, rows := newLake(t), samples()[:1]
	OK(t, l.run(from(rows...).To(l.sink(iceberg.Create("day(at)")))))
	want := fmt.Sprint(len(rows), read[everything](l)[0].Price)
	for _, key := range strings.Fields("flag small big word raw price wide day clock at wall id") {
		OK(t, l.run(from(rows...).To(l.sink(iceberg.Upsert(key)))))
		got := read[everything](l)
		Equal(t, key+fmt.Sprint(len(got), got[0].Price), key+want)
	}
	Fails(t, l.run(from(rows...).To(l.sink(iceberg.Upsert("real")))), "cannot identify")
}

// overtaken lets another writer commit just before the first commit.
type overtaken struct {
	catalog.Catalog
	other func()
}

func (c overtaken) CommitTable(
	ctx context.Context, id table.Identifier, requirements []table.Requirement, updates []table.Update,
) (table.Metadata, string, error) {
	c.other()
	return c.Catalog.CommitTable(ctx, id, requirements, updates)
}

// interrupted lets another job run when a rewrite has written its files, and loads the table to prepare its commit.
// Later that job would wait, since jobs commit to one folder in turn.
type interrupted struct {
	catalog.Catalog
	loads *atomic.Int32
	other func()
}

func (c interrupted) LoadTable(ctx context.Context, id table.Identifier) (*table.Table, error) {
	const toPrepare = 3 // The first is to plan, and the second to rewrite.
	if c.loads.Add(1) == toPrepare {
		c.other()
	}
	return c.Catalog.LoadTable(ctx, id)
}

func (l lake) erase(id int64) error {
	return lo.T2(iceberg.Delete(l.t.Context(), l, "default.t", iceberg.Where("ID", "=", id))).B
}

func (l lake) compact() error { return lo.T2(iceberg.Compact(l.t.Context(), l, "default.t")).B }

func TestRewritesConflictAsSerializableIsolationSays(t *testing.T) {
	upsert := func(l lake) error { return l.run(from(edit{1, "b", false}).To(l.merging())) }
	erase := func(l lake) error { return l.erase(1) }
	adding := func(words string) func(lake) { return func(l lake) { l.add(words) } }
	hiding := func(l lake) { l.deleteByPosition(spec.EqualTo(spec.Reference("ID"), int64(2))) }
	for name, c := range map[string]struct {
		ours      func(lake) error
		theirs    func(lake)
		conflicts bool
		want      string
	}{
		"upsert, other keys":     {upsert, adding("a8"), false, "b1:a1 a2 a3 a8"},
		"upsert, its key":        {upsert, adding("a1"), true, "a1 a1 a2 a3"},
		"upsert, its file":       {upsert, hiding, true, "a1 a3"},
		"upsert, another file":   {upsert, func(l lake) { OK(l.t, l.erase(3)) }, false, "b1:a1 a2"},
		"delete, other rows":     {erase, adding("a8"), false, "a2 a3 a8"},
		"delete, its rows":       {erase, adding("a1"), true, "a1 a1 a2 a3"},
		"delete, compaction":     {erase, func(l lake) { OK(l.t, l.compact()) }, true, "a1 a2 a3"},
		"compaction, append":     {lake.compact, adding("a1"), false, "a1 a1 a2 a3"},
		"compaction, its delete": {lake.compact, hiding, true, "a1 a3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLake(t)
			l.add("a1 a2")
			l.add("a3")
			err := c.ours(lake{interrupted{l.Catalog, new(atomic.Int32), func() { c.theirs(l) }}, t, l.dir})
			Equal(t, [2]bool{err != nil, errors.Is(err, job.ErrConflict)}, [2]bool{c.conflicts, c.conflicts})
			l.has(c.want)
		})
	}
}

func TestAnUpsertOfWhatItReadBringsNoErasedRowBack(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.add("a1 b2")
	erase := sync.OnceValue(func() error { return l.erase(1) })
	rows := op.Filter(op.Values(pipeline.From(iceberg.Read[account](l, "default.t"))), func(account) bool { return erase() == nil })
	Equal(t, errors.Is(l.run(rows.To(l.sink(iceberg.Upsert("ID")))), job.ErrConflict), true)
	l.has("b2")
}

func TestAnUpsertFollowsNewColumnsAndPartitionsInVersion1(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.create(spec.Properties{"format-version": "1"},
		spec.NestedField{ID: 1, Name: "ID", Type: spec.PrimitiveTypes.Int64},
		spec.NestedField{ID: 2, Name: "Day", Type: spec.PrimitiveTypes.String})
	OK(t, l.run(from(edit{1, "a", false}, edit{2, "a", false}).To(l.merging()), job.Checkpoint(t.TempDir())))
	OK(t, l.run(from(edit{3, "b", false}, edit{4, "c", false}).To(l.merging())))
	l.alter(func(tx *table.Transaction) error { return tx.UpdateSpec(true).AddIdentity("Day").Commit() })
	OK(t, l.run(from(accounts("b1")...).To(l.sink(iceberg.Upsert("ID"), iceberg.AddColumns()))))
	OK(t, errors.Join(l.compact(), l.expireAll()))
	l.has("b1 a2: b3: c4:")
	OK(t, l.run(from(accounts("c5")...).To(l.sink(iceberg.ReplacePartitions()))))
	l.has("b1 a2: b3: c5")
}
