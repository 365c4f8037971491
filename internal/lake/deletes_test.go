package lake_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

// deleteByPosition has the library write position deletes or, in version 3, deletion vectors.
func (l lake) deleteByPosition(filter spec.BooleanExpression) {
	l.alter(func(tx *table.Transaction) error { return deleteByPosition(l.t.Context(), tx, filter) })
}

func deleteByPosition(ctx context.Context, tx *table.Transaction, filter spec.BooleanExpression) error {
	return errors.Join(tx.SetProperties(spec.Properties{"write.delete.mode": "merge-on-read"}), tx.Delete(ctx, filter, nil))
}

func (l lake) deleteByEquality(ids []int64) {
	id, _ := l.table().Schema().FindFieldByName("ID")
	columns := lo.Must(table.SchemaToArrowSchema(spec.NewSchema(0, id), nil, true, false))
	rows := lo.Map(ids, func(id int64, _ int) string { return fmt.Sprintf(`{"ID":%d}`, id) })
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader("["+strings.Join(rows, ",")+"]"))
	OK(l.t, err)
	l.alter(func(tx *table.Transaction) error {
		one := func(yield func(arrow.RecordBatch, error) bool) { yield(batch, nil) }
		return tx.CommitEqualityDeletes(l.t.Context(), []int{id.ID}, one, nil)
	})
}

func TestEveryKindOfDeleteIsAppliedAndCompactedAway(t *testing.T) {
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			t.Parallel()
			const n = 60_000
			l := newLake(t)
			rows := lo.Times(n, func(i int) account { return account{ID: int64(i), Day: "a"} })
			OK(t, l.run(from(rows...).To(l.sink(iceberg.Create()))))
			l.alter(func(tx *table.Transaction) error { return tx.UpgradeFormatVersion(version) })
			l.deleteByPosition(spec.IsIn(spec.Reference("ID"), int64(1), 64, 30_001, n-1))
			l.deleteByEquality(lo.RangeWithSteps[int64](0, n, 3))
			OK(t, l.run(from(account{ID: 3, Day: "b"}).To(l.sink()))) // It is newer than the delete of its key.
			want := lo.Reject(rows, func(a account, _ int) bool {
				return a.ID%3 == 0 || lo.Contains([]int64{1, 64, 30_001, n - 1}, a.ID)
			})
			want = append(want, account{ID: 3, Day: "b"})

			type day struct{ Day string } // It lacks the column that the deletes go by.
			var days []day
			source := pipeline.From(iceberg.Read[day](l, "default.t"))
			OK(t, l.run(op.Values(source).To(pipeline.Into(&days)), ForceSpills(true), job.Memory(64<<20)))
			Equal(t, len(days), len(want))
			var got []account
			OK(t, l.run(op.Values(pipeline.From(iceberg.Read[account](l, "default.t"))).To(pipeline.Into(&got)), Shrink(10)))
			Equal(t, describe(got) == describe(want), true)
			Equal(t, describe(read[account](l, iceberg.Where("ID", ">", 61), iceberg.Where("ID", "<", 67))), "a62: a65:")

			OK(t, l.compact())
			Equal(t, describe(read[account](l)) == describe(want), true)
			summary := l.table().CurrentSnapshot().Summary
			Equal(t, fmt.Sprint(summary.Operation, " ", len(l.paths()), " ", summary.Properties["total-delete-files"]), "replace 1 0")
		})
	}
}

func TestDeletesApplyAmongManySmallFiles(t *testing.T) {
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			t.Parallel()
			l := newLake(t)
			rows := lo.Times(120, func(i int) account { return account{ID: int64(i), Day: fmt.Sprint("d", i/3)} })
			OK(t, l.run(from(rows...).To(l.sink(iceberg.Create("Day")))))
			hasAllBut := func(ids ...int64) {
				t.Helper()
				rows = lo.Reject(rows, func(a account, _ int) bool { return lo.Contains(ids, a.ID) })
				l.has(describe(rows))
			}
			l.alter(func(tx *table.Transaction) error { return tx.UpgradeFormatVersion(version) })
			l.deleteByPosition(spec.IsIn(spec.Reference("ID"), int64(1), 50, 51, 119))
			hasAllBut(1, 50, 51, 119)
			OK(t, l.run(from(edit{2, "", true}, edit{118, "", true}).To(l.merging())))
			hasAllBut(2, 118)
			OK(t, l.compact())
			hasAllBut()
		})
	}
}

func TestASplitKeepsItsDeletesInAnotherProcess(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	OK(t, l.run(from(accounts("a1 a2 a3")...).To(l.sink(iceberg.Create()))))
	l.add("b4")
	l.deleteByPosition(spec.EqualTo(spec.Reference("ID"), int64(1)))
	l.deleteByEquality([]int64{2})
	restored := *opaque.Open(iceberg.Read[account](l, "default.t"))
	open := restored.Open
	restored.Open = func(job *task.Job) ([]task.Split, error) {
		return lo.MapErr(lo.Must(open(job)), func(split task.Split, _ int) (task.Split, error) {
			var sent bytes.Buffer
			OK(t, gob.NewEncoder(&sent).Encode(split.Descriptor))
			return restored.Restore(job, func(to any) error { return gob.NewDecoder(bytes.NewReader(sent.Bytes())).Decode(to) })
		})
	}
	var rows []account
	OK(t, l.run(op.Values(pipeline.From(pipeline.Source[account](opaque.Wrap(&restored)))).To(pipeline.Into(&rows))))
	Equal(t, describe(rows), "a3 b4")
}

func TestAnUpsertTakesADeletedRowForAbsent(t *testing.T) {
	for _, version := range []int{2, 3} {
		l := newLake(t)
		l.add("a1 a2 a3 a4")
		l.alter(func(tx *table.Transaction) error { return tx.UpgradeFormatVersion(version) })
		l.deleteByPosition(spec.IsIn(spec.Reference("ID"), int64(1), 2))
		OK(t, l.run(from(edit{1, "b", false}, edit{3, "b", false}).To(l.merging())))
		l.has("b1: b3:a3 a4")
	}
}

func TestPyIcebergReadsEachChangeAndWeReadItsOwn(t *testing.T) {
	l := newLake(t)
	const show = `print(*sorted(f"{r['Day']}{r['ID']}" for r in lake.load_table("default.t").scan().to_arrow().to_pylist()))`
	l.add("a1 a2 b3")
	l.add("a4 b5")
	OK(t, l.run(from(edit{1, "b", false}, edit{3, "", true}).To(l.merging())))
	Equal(t, l.python(show), "a2 a4 b1 b5\n")
	OK(t, l.erase(5))
	Equal(t, l.python(show), "a2 a4 b1\n")
	OK(t, errors.Join(l.compact(), iceberg.Expire(t.Context(), l, "default.t", 0)))
	Equal(t, l.python(show), "a2 a4 b1\n")
	l.python(`lake.load_table("default.t").delete("ID = 2")`)
	l.has("b1:a1 a4")
}
