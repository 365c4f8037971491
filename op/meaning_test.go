package op_test

import (
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

type numbered struct{ ID int64 }

func idOf(n numbered) int64 { return n.ID }

// twoFiles have rows at the same positions.
func twoFiles(t *testing.T) pipeline.Builder[int64, numbered] {
	return pipeline.From(files.ReadCSV[numbered](Folder(t, map[string]string{"a.csv": "1\n2\n3\n", "b.csv": "4\n5\n6\n1\n"})))
}

func TestDistinctComparesWholeRowsThatHaveNoKey(t *testing.T) {
	want := []numbered{{1}, {2}, {3}, {4}, {5}, {6}}
	Equal(t, CollectValues(t, op.Distinct(twoFiles(t))), want)
	Equal(t, CollectValues(t, op.Distinct(op.Values(twoFiles(t)))), want)
	Equal(t, CollectValues(t, op.Distinct(op.Filter(pipeline.Union(twoFiles(t), twoFiles(t)), func(numbered) bool { return true }))), want)
	amounts := From(lo.Map([]string{"7.50", "7.5", "8"}, func(text string, _ int) scalar.Decimal { return scalar.MustParseDecimal(text) }))
	Equal(t, fmt.Sprint(CollectValues(t, op.Distinct(amounts))), "[7.50 8]")
}

func TestPositionsMakeNoGroups(t *testing.T) {
	rows := op.Map(twoFiles(t), Itself)
	for _, err := range []error{
		ErrorOf(t, op.CountByKey(rows)), ErrorOf(t, op.Latest(rows, idOf)), ErrorOf(t, op.TopN(rows, 1, idOf)),
		ErrorOf(t, op.Aggregate(rows, idOf, op.Sum("value"))), ErrorOf(t, op.Aggregate(rows, idOf, op.Quantile("value", 0.5))),
		ErrorOf(t, op.InOrder(rows, idOf, func(int64, iter.Seq[numbered], func(int)) {})),
	} {
		Fails(t, err, "invalid pipeline", "op.KeyBy")
	}
}

func TestAPositionIsWrittenOnlyIfAStageEmitsIt(t *testing.T) {
	written := func(b pipeline.Builder[int64, numbered]) string {
		dir := t.TempDir()
		lo.Must(job.Run(t.Context(), b.To(files.WriteCSV(dir, files.Header()))))
		return Tree(t, dir)["part-00000.csv"]
	}
	large := op.Filter(From([]numbered{{1}, {2}}), func(n numbered) bool { return n.ID > 1 })
	Equal(t, []string{written(large), written(large.AddMapper(stage.NewIdentityMapper))}, []string{"ID\n2\n", "key,ID\n1,2\n"})
}

func TestKeysAreEqualByOneRule(t *testing.T) {
	noon := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	checkEqualKeys(t, new(int64(7)), new(int64(7)))
	checkEqualKeys(t, scalar.NewDecimal(75, 1), scalar.NewDecimal(750, 2))
	checkEqualKeys(t, noon, noon.In(time.FixedZone("", 3600)))
}

func checkEqualKeys[K comparable](t *testing.T, a, b K) {
	Equal(t, len(CollectValues(t, op.Join(From([]K{a}), From([]K{b}), Itself, Itself))), 1)
	looksUp := op.Lookup(From([]K{a}), op.KeyBy(From([]K{b}), Itself), func(K, map[K]K) (int, bool) { return 0, true })
	Fails(t, ErrorOf(t, looksUp), "invalid pipeline", "use Join")

	var found []bool
	side := pipeline.NewLookup(pipeline.Slice([]K{b}), Itself)
	finds := pipeline.AddMapper(From([]K{a}), stage.MapFunc(func(c *stage.Context[stage.None, bool], _ int64, key K) error {
		return c.Emit(stage.None{}, lo.T2(side.Get(c, key)).B)
	}))
	lo.Must(job.Run(t.Context(), finds.To(pipeline.Into(&found)).Using(side)))
	Equal(t, found, []bool{true})
}

func TestAWrongSortColumnNamesTheMend(t *testing.T) {
	amounts := From([]scalar.Decimal{scalar.NewDecimal(1, 0), scalar.NewDecimal(2, 0)})
	Fails(t, ErrorOf(t, op.Sort(amounts, Itself, sortorder.Desc("Amount"))), `sortorder.Desc("key")`)
	Equal(t, fmt.Sprint(CollectValues(t, op.Sort(amounts, Itself, sortorder.Desc("key")))), "[2 1]")
	rows := From([]Sample{{ID: 1, Key: "b"}, {ID: 2, Key: "a"}})
	Equal(t, CollectValues(t, op.Map(op.Sort(rows, Itself, sortorder.Asc("Key")), KeyOf)), []string{"a", "b"})
}
