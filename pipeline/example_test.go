package pipeline_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func tokenize(c *stage.Context[string, int], _ int64, line string) error {
	for word := range strings.FieldsSeq(line) {
		if err := c.Emit(word, 1); err != nil {
			return err
		}
	}
	return nil
}

func Example() {
	lines := pipeline.From(pipeline.Slice([]string{"to be or", "not to be"}))
	counts := pipeline.AddMapper(lines, stage.MapFunc(tokenize)).
		Combine(stage.Sum[int]).
		AddReducer(stage.NewSumReducer)
	fmt.Println(job.Collect(context.Background(), counts))
	// Output: [{be 2} {not 1} {or 1} {to 2}] <nil>
}

func ExamplePipeline_Explain() {
	words := pipeline.AddMapper(pipeline.From(pipeline.Slice([]string{})), stage.MapFunc(tokenize)).Named("Tokenize")
	plan, err := words.Combine(stage.Sum[int]).Reducers(4).AddReducer(stage.NewSumReducer).To(pipeline.Discard()).Explain()
	fmt.Print(plan, err)
	// Output:
	// discard
	// SumReducer
	//   · sort by key asc
	//   · group by key
	//   · partition by hash of key into 4 tasks
	//   · combine with a merge function
	// Tokenize → int by string
	// slice → string
	// <nil>
}

// A secondary sort: each user's pages arrive newest first.
func ExampleBuilder_GroupBy() {
	type Visit struct {
		User string
		Time int
	}
	type Click struct {
		Visit
		Page string
	}
	clicks := pipeline.From(pipeline.Slice([]Click{{Visit{"ann", 1}, "/"}, {Visit{"bo", 5}, "/faq"}, {Visit{"ann", 9}, "/cart"}}))
	visits := pipeline.AddMapper(clicks, stage.MapFunc(func(c *stage.Context[Visit, string], _ int64, click Click) error {
		return c.Emit(click.Visit, click.Page)
	})).SortBy(sortorder.Asc("User"), sortorder.Desc("Time")).GroupBy("User")
	trails := pipeline.AddReducer(visits,
		stage.ReduceFunc(func(c *stage.Context[string, []string], v Visit, pages *stage.Values[Visit, string]) error {
			return c.Emit(v.User, slices.Collect(pages.All()))
		}))
	fmt.Println(job.Collect(context.Background(), trails))
	// Output: [{ann [/cart /]} {bo [/faq]}] <nil>
}

// With records, the columns may be decided at run time.
func ExampleBuilder_KeySchema() {
	lengths := stage.MapFunc(func(c *stage.Context[record.Record, stage.None], _ int64, word string) error {
		key := c.NewKey()
		key.Field("word").SetText(word)
		key.Field("length").SetBigint(int64(len(word)))
		return c.Emit(key, stage.None{})
	})
	sorted := pipeline.AddMapper(pipeline.From(pipeline.Seq(strings.FieldsSeq("a ccc bb"))), lengths).
		KeySchema("word:string,length:bigint").
		SortBy(sortorder.Desc("length")).
		AddReducer(stage.NewIdentityReducer)
	for pair, err := range job.Stream(context.Background(), sorted) {
		fmt.Println(pair.Key, err)
	}
	// Output:
	// (ccc, 3) <nil>
	// (bb, 2) <nil>
	// (a, 1) <nil>
}

func ExampleTogether() {
	words := pipeline.AddMapper(pipeline.From(pipeline.Slice([]string{"b a b"})), stage.MapFunc(tokenize))
	var all, counts []pipeline.Pair[string, int]
	_, err := job.Run(context.Background(), pipeline.Together(
		words.To(pipeline.Into(&all)),
		words.AddReducer(stage.NewSumReducer).To(pipeline.Into(&counts))))
	fmt.Println(all, counts, err)
	// Output: [{b 1} {a 1} {b 1}] [{a 1} {b 2}] <nil>
}

func ExampleLeftJoin() {
	orders := pipeline.From(pipeline.Slice([]string{"tea", "milk", "rice"}))
	prices := pipeline.From(pipeline.Slice([]int{3, 2}))
	priced := pipeline.LeftJoin(orders, prices, func(c *stage.Context[string, bool], _ int64, item string, price *int) error {
		return c.Emit(item, price != nil)
	})
	fmt.Println(job.Collect(context.Background(), priced))
	// Output: [{tea true} {milk true} {rice false}] <nil>
}

func ExampleNewLookup() {
	type Country struct{ Code, Name string }
	countries := pipeline.NewLookup(pipeline.Slice([]Country{{"pt", "Portugal"}}), func(c Country) string { return c.Code })
	unknown := stage.NewOutput[string]("unknown")
	names := pipeline.AddMapper(pipeline.From(pipeline.Slice([]string{"pt", "xx"})),
		stage.MapFunc(func(c *stage.Context[stage.None, string], _ int64, code string) error {
			if country, ok := countries.Get(c, code); ok {
				return c.Emit(stage.None{}, country.Name)
			}
			return unknown.Write(c, code)
		}))
	var found, missing []string
	_, err := job.Run(context.Background(), names.To(pipeline.Into(&found)).Using(countries).Output(unknown, pipeline.Into(&missing)))
	fmt.Println(found, missing, err)
	// Output: [Portugal] [xx] <nil>
}
