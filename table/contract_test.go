package table_test

import (
	"testing"

	"github.com/mr2/mr2/internal/testing/jobkit"
	"github.com/mr2/mr2/internal/testing/sinktest"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/table"
)

func TestTheContractOfSinks(t *testing.T) {
	modes := map[sinktest.Mode][]table.Option{
		sinktest.Append:            {table.Dynamic(), table.Append()},
		sinktest.Replace:           {table.ReplaceAll()},
		sinktest.ReplacePartitions: {table.Dynamic()},
	}
	sinktest.Run(t, sinktest.Store{HasPartitions: true, New: func(t *testing.T) sinktest.Output {
		w := jobkit.Warehouse(t, "create table t (id bigint, amount decimal(9,2), note string) partitioned by (day string)")
		return sinktest.Output{
			Write:      func(mode sinktest.Mode) pipeline.Sink { return table.Write(w, "t", modes[mode]...) },
			Read:       func() pipeline.Source[sinktest.Row] { return table.Read[sinktest.Row](w, "t") },
			ReadNarrow: func() pipeline.Source[sinktest.Narrow] { return table.Read[sinktest.Narrow](w, "t") },
		}
	}})
}
