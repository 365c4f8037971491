package op

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// ErrCheckFailed is wrapped by the error of a job whose rows fail a [Check].
var ErrCheckFailed = errors.New("a check has failed")

// Check passes on every row, and fails the job before its commit unless they meet all the expectations. That holds
// for an empty input too. The error lists each that is not met, with a count and a few rows.
func Check[K, V any](b pipeline.Builder[K, V], expectations ...Expectation) pipeline.Builder[K, V] {
	node := newNode(plan.Mapper, plan.Map, "check").From(edgeOf(b), "Check")
	node.New = operator.Pass[K, V]()
	all := lo.Compact(lo.Map(expectations, func(e Expectation, _ int) *expectation { return opaque.Open(e) }))
	rows := Values(pipeline.Builder[K, V](opaque.Wrap(plan.Edge{Node: node.Inputs[0]})))
	var branches []pipeline.Builder[stage.None, finding]
	for i, e := range all {
		findings, err := findingsOf(rows, e, i)
		if err != nil {
			fault(node, fmt.Errorf("%s: %w", e.name, err))
			return declare[K, V](node)
		}
		branches = append(branches, findings)
	}
	if len(all) == 0 {
		fault(node, errors.New("it has no expectation, so it could not fail"))
		return declare[K, V](node)
	}
	verdict := pipeline.AddReducer(pipeline.Union(branches...), stage.ReduceFunc(judge(all))).Named("verdict")
	node.Branches = opaque.Open(verdict.To(pipeline.Discard())).Sinks
	node.Detail = strings.Join(lo.Map(all, func(e *expectation, _ int) string { return e.name }), "; ")
	return declare[K, V](node)
}

// Expectation is what a [Check] asks of its rows.
type Expectation opaque.Box[*expectation]

// expectation has one of its last four fields.
type expectation struct {
	name string
	// least is the fewest rows, if it counts them all.
	least *int64
	// fails is a function of a pointer to a row.
	fails any
	// notNull returns the columns of a type of row that must have values.
	notNull func(row reflect.Type) (*schema.Shape, error)
	// repeats is a function from the builder of the rows to that of a text for each value that repeats.
	repeats any
}

// AtLeast expects so many rows.
func AtLeast(rows int64) Expectation {
	return Expectation(opaque.Wrap(&expectation{name: "at least " + english.Plural(int(rows), "row", ""), least: &rows}))
}

// Every expects that a condition holds for each row. name says what it is.
func Every[V any](name string, holds func(row V) bool) Expectation {
	e := &expectation{name: name}
	if holds != nil {
		e.fails = func(row *V) bool { return !holds(*row) }
	}
	return Expectation(opaque.Wrap(e))
}

// NoNull expects no NULL in the named fields, or in any if none is named.
func NoNull(fields ...string) Expectation {
	fields = slices.Clone(fields)
	name := strings.TrimSuffix("no NULL in "+strings.Join(fields, ", "), " in ")
	return Expectation(opaque.Wrap(&expectation{name: name, notNull: func(row reflect.Type) (*schema.Shape, error) {
		shape, err := schema.NewShape(row, nil, "value")
		if err != nil {
			return nil, err
		}
		leaves := lo.Ternary(len(fields) == 0, shape.Leaves, nil)
		for _, field := range fields {
			found, err := shape.Find(field)
			if err != nil {
				return nil, err
			}
			leaves = append(leaves, lo.Map(found, func(leaf, _ int) schema.Field { return shape.Leaves[leaf] })...)
		}
		return shape.Select(leaves), nil
	}}))
}

// Unique expects that no two rows have the same result of key. As in SQL, those with a NULL are passed over. name says what the key is.
func Unique[V, T any](name string, key func(row V) T) Expectation {
	repeats := func(rows pipeline.Builder[stage.None, V]) pipeline.Builder[stage.None, string] {
		shape, _ := schema.NewShape(reflect.TypeFor[T](), nil, wholeKey) // The plan meets the same faults.
		repeated := Filter(CountByKey(KeyBy(rows, key)), func(count int64) bool { return count > 1 })
		return Filter(MapPairs(repeated, func(value T, count int64) (stage.None, string) {
			text := fmt.Sprintf("%s, %d times", schema.Describe(shape, &value), count)
			return stage.None{}, lo.Ternary(schema.HasNullIn(shape, &value), "", text)
		}), lo.IsNotEmpty)
	}
	return Expectation(opaque.Wrap(&expectation{name: "unique " + name, repeats: repeats}))
}
