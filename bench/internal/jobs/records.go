package jobs

import (
	"path/filepath"
	"strings"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

type (
	recordContext = stage.Context[record.Record, record.Record]
	recordValues  = stage.Values[record.Record, record.Record]
)

// reusedPair makes a stage's output records once, as MaxCompute's examples do.
type reusedPair struct{ key, value record.Record }

func (p *reusedPair) Setup(c *recordContext) error {
	p.key, p.value = c.NewKey(), c.NewValue()
	return nil
}

type recordTokenizer struct{ reusedPair }

func newRecordTokenizer() stage.Mapper[int64, string, record.Record, record.Record] {
	return &recordTokenizer{}
}

func (m *recordTokenizer) Map(c *recordContext, _ int64, line string) error {
	m.value.At(0).SetBigint(1)
	for word := range strings.FieldsSeq(line) {
		m.key.At(0).SetText(word)
		if err := c.Emit(m.key, m.value); err != nil {
			return err
		}
	}
	return nil
}

func addCounts(a, b record.Record) record.Record {
	a.At(0).SetBigint(a.At(0).Bigint() + b.At(0).Bigint())
	return a
}

func sumRecordCounts(c *recordContext, word record.Record, counts *recordValues) error {
	var total int64
	for count := range counts.All() {
		total += count.At(0).Bigint()
	}
	rank := c.NewKey()
	rank.At(0).SetText(word.At(0).Text())
	rank.At(1).SetBigint(total)
	return c.Emit(rank, record.Record{})
}

func wordcountOnRecords(in, out string) pipeline.Pipeline {
	lines := pipeline.From(files.ReadLines(filepath.Join(in, "wordcount.txt")))
	return pipeline.AddMapper(lines, newRecordTokenizer).KeySchema("word:string").ValueSchema("count:bigint").
		Combine(addCounts).
		AddReducer(stage.ReduceFunc(sumRecordCounts)).KeySchema("word:string,count:bigint").ValueSchema("").
		SortBy(sortorder.Desc("count"), sortorder.Asc("word")).
		Partition(partitioner.TotalOrder()).
		AddReducer(stage.NewIdentityReducer).
		To(files.WriteTSV(out))
}

// pairer emits a row's first column as the key and its second as the value.
type pairer struct{ reusedPair }

func newPairer() stage.Mapper[int64, record.Record, record.Record, record.Record] { return &pairer{} }

func (m *pairer) Map(c *recordContext, _ int64, row record.Record) error {
	m.key.At(0).SetText(row.At(0).Text())
	if second := row.At(1); second.Type() == record.Bigint {
		m.value.At(0).SetBigint(second.Bigint())
	} else {
		m.value.At(0).SetText(second.Text())
	}
	return c.Emit(m.key, m.value)
}

func paired(dir, name, key, value string) pipeline.Builder[record.Record, record.Record] {
	rows := pipeline.From(files.ReadTSV[record.Record](filepath.Join(dir, name), files.Schema(key+","+value)))
	return pipeline.AddMapper(rows, newPairer).KeySchema(key).ValueSchema(value)
}

func sumRecordAmounts(c *recordContext, id record.Record, amounts *recordValues) error {
	var count, sum int64
	for amount := range amounts.All() {
		count++
		sum += amount.At(0).Bigint()
	}
	totals := c.NewValue()
	totals.At(0).SetBigint(count)
	totals.At(1).SetBigint(sum)
	return c.Emit(id, totals)
}

func aggregateOnRecords(in, out string) pipeline.Pipeline {
	return paired(in, "aggregate.tsv", "id:string", "amount:bigint").
		AddReducer(stage.ReduceFunc(sumRecordAmounts)).ValueSchema("count:bigint,sum:bigint").
		To(files.WriteTSV(out))
}

func sortOnRecords(in, out string) pipeline.Pipeline {
	return paired(in, "sort.tsv", "key:string", "value:string").
		Partition(partitioner.TotalOrder()).
		AddReducer(stage.NewIdentityReducer).
		To(files.WriteTSV(out))
}
