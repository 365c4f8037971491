package lake_test

import (
	"testing"

	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/internal/testing/sinktest"
	"github.com/mr2/mr2/pipeline"
)

func (l lake) output() sinktest.Output {
	modes := map[sinktest.Mode]iceberg.Option{
		sinktest.Replace:           iceberg.Replace(),
		sinktest.ReplacePartitions: iceberg.ReplacePartitions(),
		sinktest.Upsert:            iceberg.Upsert("ID"),
	}
	return sinktest.Output{
		Write:      func(mode sinktest.Mode) pipeline.Sink { return l.sink(iceberg.Create("Day"), modes[mode]) },
		Read:       func() pipeline.Source[sinktest.Row] { return iceberg.Read[sinktest.Row](l, "default.t") },
		ReadNarrow: func() pipeline.Source[sinktest.Narrow] { return iceberg.Read[sinktest.Narrow](l, "default.t") },
	}
}

func TestTheContractOfSinks(t *testing.T) {
	sinktest.Run(t, sinktest.Store{HasPartitions: true, HasUpsert: true, New: func(t *testing.T) sinktest.Output {
		t.Parallel()
		return newLake(t).output()
	}})
}

// The fixture is what release a9f624c wrote, with relative locations. Never make it again.
func TestALedgerOfVersion1InIcebergKeepsItsKeysAndInputs(t *testing.T) {
	sinktest.Continue(t, openFixture(t, "ledger-1").output())
}
