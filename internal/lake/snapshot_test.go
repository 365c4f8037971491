package lake_test

import (
	"context"
	"testing"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/mr2/mr2/iceberg"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// watchedLoads calls a function after each load of a table.
type watchedLoads struct {
	catalog.Catalog
	after func()
}

func (w watchedLoads) LoadTable(ctx context.Context, id table.Identifier) (*table.Table, error) {
	defer w.after()
	return w.Catalog.LoadTable(ctx, id)
}

func TestAJobsSourcesSeeOneSnapshotOfATable(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.add("a1 b2")
	isFirst := true
	busy := watchedLoads{l, func() {
		if isFirst {
			isFirst = false
			l.add("a3 b4")
		}
	}}
	day := func(day string) pipeline.Builder[stage.None, account] {
		return op.Values(pipeline.From(iceberg.Read[account](busy, "default.t", iceberg.OnlyNew(), iceberg.Where("Day", "=", day))))
	}
	for _, want := range []string{"a1 b2", "a1 b2 a3 b4"} {
		OK(t, l.run(pipeline.Union(day("a"), day("b")).To(iceberg.Write(l, "default.copy", iceberg.Create())), job.Name("copy")))
		var copied []account
		OK(t, l.run(op.Values(pipeline.From(iceberg.Read[account](l, "default.copy"))).To(pipeline.Into(&copied))))
		Equal(t, describe(copied), want)
	}
}
