package sqlplan_test

import (
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func TestASecondarySortNeedsItsSettingAndIsSpelledStably(t *testing.T) {
	type key struct {
		User string `mr2:"a\"b"`
		Time time.Time
	}
	p := pipeline.AddMapper(pipeline.From(pipeline.Slice([]key{})),
		stage.MapFunc(func(c *stage.Context[key, int64], i int64, k key) error { return c.Emit(k, i) })).
		SortBy(sortorder.Asc(`a"b`), sortorder.Desc("Time")).GroupBy(`a"b`).AddReducer(stage.NewIdentityReducer).To(pipeline.Discard())
	compiled := lo.Must(plan.Compile(opaque.Open(p), plan.Options{}))
	Fails(t, sqlplan.Check(compiled), "odps.mr.sql.group.enable")
	OK(t, sqlplan.Check(lo.Must(plan.Compile(opaque.Open(p.Set("odps.mr.sql.group.enable", "TRUE")), plan.Options{}))))
	Equal(t, sqlplan.Sort(compiled.Stages[2]),
		`SELECT encode(record) AS record FROM shuffle_3() ORDER BY reducer, encode("k_a""b") ASC NULLS FIRST, `+
			`"k_Time" DESC NULLS LAST, "ns_Time" DESC NULLS LAST, task, "position"`)
}
