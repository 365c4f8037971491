package table_test

import (
	"encoding/csv"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

// These are the programs that come with MaxCompute's SDK, on tables.

type (
	noPairs = stage.Context[stage.None, stage.None]
	counted = stage.Context[string, int64]
)

const wordTables = "create table words (a string, b string); create table counts (word string, n bigint);"

func eachValue(c *counted, _ int64, row record.Record) (err error) {
	for i := range row.Len() {
		err = c.Emit(row.At(i).Text(), 1)
	}
	return err
}

func TestWordCountWithUserDefinedCounters(t *testing.T) {
	w := Warehouse(t, wordTables+Upload(t, "words", "hello,odps\nhello,a b"))
	conf := job.NewConf(func() stage.Mapper[int64, record.Record, string, int64] { return taskCounter{} },
		stage.NewSumReducer[string, int64])
	conf.Combiner, conf.Output = stage.NewSumReducer, table.Write(w, "counts")
	conf.AddInput(table.Read[record.Record](w, "words"), "")
	result, err := job.Run(t.Context(), conf.Pipeline())
	OK(t, err)
	Equal(t, Script(t, w, "read counts"), "a b,1\nhello,2\nodps,1\n")
	Equal(t, result.Counters["MyCounter"], map[string]int64{"MAP_TASKS": 1})
}

type taskCounter struct{}

func (taskCounter) Map(c *counted, position int64, row record.Record) error {
	return eachValue(c, position, row)
}

func (taskCounter) Setup(c *counted) error {
	c.Counter("MyCounter", "MAP_TASKS").Add(1)
	return nil
}

func TestWordCountPipelineAndGrep(t *testing.T) {
	w := Warehouse(t, wordTables+Upload(t, "words", "to be or,not to be\nto,do"))
	for pattern, want := range map[string]string{`\S+`: "do,1\nnot,1\nor,1\nbe,2\nto,3\n", `.o`: " o,1\ndo,1\nno,1\nto,3\n"} {
		matches := pipeline.AddMapper(pipeline.From(table.Read[struct{ A, B string }](w, "words")),
			stage.MapFunc(func(c *counted, _ int64, row struct{ A, B string }) (err error) {
				for _, match := range regexp.MustCompile(c.Setting("mapred.mapper.regex")).FindAllString(row.A+"\n"+row.B, -1) {
					err = c.Emit(match, 1)
				}
				return err
			}))
		type rank struct {
			Word string
			N    int64
		}
		ranks := pipeline.AddReducer(matches.Combine(stage.Sum),
			stage.ReduceFunc(func(c *stage.Context[rank, stage.None], word string, sums *stage.Values[string, int64]) error {
				return c.Emit(rank{word, slices.Collect(sums.All())[0]}, stage.None{})
			}))
		OK(t, run(t, ranks.SortBy(sortorder.Asc("N")).Reducers(1).AddReducer(stage.NewIdentityReducer).To(table.Write(w, "counts")).
			Set("mapred.mapper.regex", pattern)))
		Equal(t, Script(t, w, "read counts"), want)
	}
}

// atPhase writes a row from each of its methods that the setting option.mapper names.
type atPhase struct{}

func (atPhase) emit(c *counted, phase string) error {
	if strings.Contains(c.Setting("option.mapper"), phase) {
		return c.Emit(phase, 1)
	}
	return nil
}

func (m atPhase) Setup(c *counted) error                         { return m.emit(c, "setup") }
func (m atPhase) Map(c *counted, _ int64, _ record.Record) error { return m.emit(c, "map") }
func (m atPhase) Cleanup(c *counted) error                       { return m.emit(c, "cleanup") }

func TestMapOnly(t *testing.T) {
	w := Warehouse(t, wordTables+Upload(t, "words", "a,b\nc,d"))
	conf := job.NewMapOnlyConf(func() stage.Mapper[int64, record.Record, string, int64] { return atPhase{} })
	conf.AddInput(table.Read[record.Record](w, "words"), "")
	conf.Output = table.Write(w, "counts")
	for phases, want := range map[string]string{"setup cleanup": "setup,1\ncleanup,1\n", "map": "map,1\nmap,1\n"} {
		conf.Settings = map[string]string{"option.mapper": phases}
		OK(t, run(t, conf.Pipeline()))
		Equal(t, Script(t, w, "read counts"), want)
	}
}

// onSetup is a mapper that does all of its work before the first row.
type onSetup[K, V any] func(*stage.Context[K, V]) error

func (f onSetup[K, V]) Setup(c *stage.Context[K, V]) error         { return f(c) }
func (onSetup[K, V]) Map(*stage.Context[K, V], int64, int64) error { return nil }
func (f onSetup[K, V]) mapper() stage.Mapper[int64, int64, K, V]   { return f }

func TestMultiJobs(t *testing.T) {
	w := Warehouse(t, "create table empty (n bigint); create table state (n bigint); add table state as current;"+Upload(t, "state", "3"))
	current := table.NewRowsResource[int64](w, "current")
	conf := job.NewMapOnlyConf(onSetup[stage.None, int64](func(c *stage.Context[stage.None, int64]) error {
		next := slices.Collect(current.All(c))[0] - 1
		c.Counter("multijobs", "value").Add(next)
		return c.Emit(stage.None{}, next)
	}).mapper)
	conf.AddInput(table.Read[int64](w, "empty"), "")
	conf.Resources, conf.Output = []pipeline.Resource{current}, table.Write(w, "state")
	for _, want := range []int64{2, 1, 0} {
		result, err := job.Run(t.Context(), conf.Pipeline())
		OK(t, err)
		Equal(t, result.Counters["multijobs"]["value"], want)
	}
}

func TestUpload(t *testing.T) {
	w := Warehouse(t, wordTables+"add file '"+File(t, "import.txt", "a,1\nb,2\n")+"'")
	resource := table.NewFileResource(w, "import.txt")
	conf := job.NewMapOnlyConf(onSetup[string, int64](func(c *counted) error {
		file, err := resource.Open(c)
		if err != nil {
			return err
		}
		rows, err := csv.NewReader(file).ReadAll()
		for _, row := range rows {
			n, bad := strconv.ParseInt(row[1], 10, 64)
			err = errors.Join(err, bad, c.Emit(row[0], n))
		}
		return err
	}).mapper)
	conf.Resources, conf.Output = []pipeline.Resource{resource}, table.Write(w, "counts")
	OK(t, run(t, conf.Pipeline()))
	Equal(t, Script(t, w, "read counts"), "a,1\nb,2\n")
}

func TestSleep(t *testing.T) {
	conf := job.NewMapOnlyConf(onSetup[stage.None, stage.None](func(c *noPairs) error {
		time.Sleep(time.Millisecond)
		c.Counter("sleep", "mappers").Add(1)
		return c.Progress()
	}).mapper)
	for range 3 { // Each empty input gets a mapper.
		conf.AddInput(pipeline.Slice[int64](nil), "")
	}
	result, err := job.Run(t.Context(), conf.Pipeline())
	OK(t, err)
	Equal(t, result.Counters["sleep"]["mappers"], 3)
}

func TestJoin(t *testing.T) {
	type row struct {
		Key   int64
		Value string
	}
	type tagged struct {
		Key     int64
		IsRight bool
	}
	type both struct{ Left, Right string }
	w := Warehouse(t, "create table l (key bigint, value string); create table r (key bigint, value string); "+
		"create table j (key bigint, a string, b string);"+
		Upload(t, "l", "1,hello\n2,odps\n1,hi")+Upload(t, "r", "1,odps\n3,hello"))
	conf := job.NewConf(stage.MapFunc(func(c *stage.Context[tagged, string], _ int64, r row) error {
		return c.Emit(tagged{r.Key, c.Input().Label() == "right"}, r.Value)
	}), stage.ReduceFunc(func(c *stage.Context[int64, both], key tagged, values *stage.Values[tagged, string]) (err error) {
		var lefts []string
		for value := range values.All() {
			if !values.Key().IsRight {
				lefts = append(lefts, value)
				continue
			}
			for _, left := range lefts {
				err = c.Emit(key.Key, both{left, value})
			}
		}
		return err
	}))
	conf.OutputGroupingColumns, conf.Output = []string{"Key"}, table.Write(w, "j")
	conf.AddInput(table.Read[row](w, "r"), "right")
	conf.AddInput(table.Read[row](w, "l"), "left")
	OK(t, run(t, conf.Pipeline()))
	Equal(t, Script(t, w, "read j"), "1,hello,odps\n1,hi,odps\n")
}

func TestUniqueAndSort(t *testing.T) {
	type row struct{ Key, Value int64 }
	w := Warehouse(t,
		"create table src (key bigint, value bigint); create table dst (key bigint, value bigint);"+Upload(t, "src", "2,1\n1,2\n1,1\n1,2"))
	keys := pipeline.AddMapper(pipeline.From(table.Read[row](w, "src")),
		stage.MapFunc(func(c *stage.Context[row, stage.None], _ int64, r row) error {
			return c.Emit(r, stage.None{})
		}))
	first := stage.ReduceFunc(func(c *stage.Context[row, stage.None], r row, _ *stage.Values[row, stage.None]) error {
		return c.Emit(r, stage.None{})
	})
	for want, rows := range map[string]pipeline.Builder[row, stage.None]{
		"1,1\n2,1\n":           keys.GroupBy("Key").AddReducer(first),
		"1,1\n1,2\n":           keys.SortBy(sortorder.Asc("Value")).GroupBy("Value").AddReducer(first),
		"1,1\n1,2\n2,1\n":      keys.AddReducer(first),
		"1,1\n1,2\n1,2\n2,1\n": keys.Partition(partitioner.TotalOrder()).Reducers(3).AddReducer(stage.NewIdentityReducer),
	} {
		OK(t, run(t, rows.To(table.Write(w, "dst"))))
		Equal(t, Script(t, w, "read dst"), want)
	}
}
