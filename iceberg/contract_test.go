package iceberg_test

import (
	"testing"

	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/internal/testing/sinktest"
	"github.com/mr2/mr2/pipeline"
)

func TestTheContractOfSinks(t *testing.T) {
	modes := map[sinktest.Mode]iceberg.Option{sinktest.Replace: iceberg.Replace(), sinktest.ReplacePartitions: iceberg.ReplacePartitions()}
	sinktest.Run(t, sinktest.Store{HasPartitions: true, New: func(t *testing.T) sinktest.Output {
		t.Parallel()
		l := newLake(t)
		return sinktest.Output{
			Write:      func(mode sinktest.Mode) pipeline.Sink { return l.sink(iceberg.Create("Day"), modes[mode]) },
			Read:       func() pipeline.Source[sinktest.Row] { return iceberg.Read[sinktest.Row](l, "default.t") },
			ReadNarrow: func() pipeline.Source[sinktest.Narrow] { return iceberg.Read[sinktest.Narrow](l, "default.t") },
		}
	}})
}
