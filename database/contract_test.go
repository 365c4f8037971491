package database_test

import (
	"testing"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/internal/testing/sinktest"
	"github.com/mr2/mr2/pipeline"
)

func TestTheContractOfSinks(t *testing.T) {
	modes := map[sinktest.Mode]database.Option{sinktest.Replace: database.Replace()}
	for name, open := range places {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, sinktest.Store{New: func(t *testing.T) sinktest.Output {
				p := open(t)
				p.exec("CREATE TABLE t (id BIGINT, amount NUMERIC(9,2), note TEXT, day TEXT)")
				return sinktest.Output{
					Write:      func(mode sinktest.Mode) pipeline.Sink { return database.Write(p.DB, "t", modes[mode]) },
					Read:       func() pipeline.Source[sinktest.Row] { return database.Read[sinktest.Row](p.DB, "t") },
					ReadNarrow: func() pipeline.Source[sinktest.Narrow] { return database.Read[sinktest.Narrow](p.DB, "t") },
				}
			}})
		})
	}
}
