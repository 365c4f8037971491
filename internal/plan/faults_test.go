package plan_test

import (
	"errors"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func keyedBy[K any]() pipeline.Builder[K, int] {
	return pipeline.AddMapper(pipeline.From(pipeline.Slice([]K{})),
		stage.MapFunc(func(c *stage.Context[K, int], _ int64, key K) error { return c.Emit(key, 1) })).Named("Keys")
}

func reduced[K any](b pipeline.Builder[K, int]) pipeline.Pipeline {
	return b.AddReducer(stage.NewSumReducer).To(pipeline.Discard())
}

type pair struct{ A, B int }

func TestABadPlanNamesEachFaultWithItsStageAndLine(t *testing.T) {
	pairs := keyedBy[pair]()
	for want, p := range map[string]pipeline.Pipeline{
		"maps and interfaces have no order": reduced(keyedBy[struct{ M map[string]int }]()),
		"is unexported":                     reduced(keyedBy[struct{ hidden int }]()),
		"cannot be stored":                  reduced(keyedBy[any]()),
		"declare one with KeySchema":        reduced(keyedBy[record.Record]()),
		`no column "C"`:                     reduced(pairs.SortBy(sortorder.Asc("C"))),
		"named twice":                       reduced(pairs.SortBy(sortorder.Asc("A"), sortorder.Desc("a"))),
		"not among the sort columns":        reduced(pairs.SortBy(sortorder.Asc("A")).GroupBy("B")),
		"0 is not between 1 and":            reduced(pairs.Reducers(0)),
		"set twice":                         reduced(pairs.Reducers(1).Reducers(2)),
		"does not sort after":               reduced(pairs.Partition(partitioner.Ranges(pair{2, 0}, pair{1, 0}))),
		"is for keys of type string":        reduced(pairs.Partition(partitioner.Ranges("a"))),
		"differs from the partitioner's 2":  reduced(pairs.Partition(partitioner.Ranges(pair{})).Reducers(3)),
		"only records take a schema":        reduced(pairs.KeySchema("a:bigint")),
		`type "word" is not one of`:         reduced(keyedBy[record.Record]().KeySchema("a:word")),
		"but is followed by a sink":         pairs.Combine(stage.Sum[int]).To(pipeline.Discard()),
		"but is followed by a mapper":       reduced(pairs.Reducers(2).AddMapper(stage.NewIdentityMapper)),
		"a slice of string cannot hold":     pairs.To(pipeline.Into(new([]string))),
		"the sink is a zero value":          pairs.To(pipeline.Sink{}),
		"the builder is a zero value":       reduced(pipeline.Builder[int, int]{}),
		"two names, labels or schemas":      pipeline.Together(reduced(pairs), reduced(pairs.Named("Other"))),
		"with 2 faults":                     reduced(pairs.GroupBy("X").Reducers(-1)),
		`the label "side" has two sinks`: reduced(pairs).Output(stage.NewOutput[int]("side"), pipeline.Discard()).
			Output(stage.NewOutput[int]("side"), pipeline.Discard()),
		"GroupBy does not apply to a join": pipeline.Join(pairs.GroupBy("A"), pairs,
			func(*stage.Context[int, int], pair, int, int) error { return nil }).To(pipeline.Discard()),
		"only a source takes a label": reduced(pairs.Label("late")),
	} {
		_, err := p.Explain()
		Fails(t, err, want, `stage "`, "(faults_test.go:")
		Equal(t, errors.Is(err, pipeline.ErrInvalid), true)
	}
}

func TestSettingsThatCanSplitAGroupAreWarnedOf(t *testing.T) {
	byA := keyedBy[pair]().SortBy(sortorder.Asc("A"), sortorder.Asc("B"))
	for want, b := range map[string]pipeline.Builder[pair, int]{
		"not all grouping columns":   byA.GroupBy("A").Partition(partitioner.Hash("B")),
		"not the first sort columns": byA.GroupBy("B"),
	} {
		text, err := reduced(b).Explain()
		OK(t, err)
		Fails(t, errors.New(text), `warning: stage "Keys"`, want)
	}
}
