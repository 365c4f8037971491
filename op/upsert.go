package op

import (
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// applied is what a change makes of its key.
type applied[W, V any] struct {
	Version W
	Row     V
	Exists  bool
}

// Upsert applies a feed of changes to rows. apply returns the row that a change stands for, and false if
// it deletes that row's key. Each key's change with the greatest version wins, and of equal ones the last.
// It replaces all rows with that key, and the others stay. NULL equals NULL. The result has no keys.
func Upsert[RowK, ChangeK, V, C, K, W any](
	rows pipeline.Builder[RowK, V], changes pipeline.Builder[ChangeK, C],
	key func(row V) K, version func(change C) W, apply func(change C) (row V, exists bool),
) pipeline.Builder[stage.None, V] {
	type change = applied[W, V]
	keyed := onRows[K, change](plan.Rekey, "change", edgeOf(changes), operator.MapPairs(func(_ ChangeK, given C) (K, change) {
		row, exists := apply(given)
		return key(row), change{version(given), row, exists}
	}), apply, version, key)
	latest := Latest(keyed, func(c change) W { return c.Version })
	written := Map(Filter(latest, func(c change) bool { return c.Exists }), func(c change) V { return c.Row })
	kept := AntiJoin(rows, latest, key, func(c change) K { return key(c.Row) }, pipeline.NullsMatch())
	return Values(pipeline.Union(written, kept)).Named("upsert")
}
