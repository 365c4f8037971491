package rdbms_test

import (
	"os"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/database"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	"github.com/mr2/mr2/internal/testing/sinktest"
	"github.com/mr2/mr2/pipeline"
)

func TestTheContractOfSinks(t *testing.T) {
	for name, open := range Places {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, sinktest.Store{New: func(t *testing.T) sinktest.Output {
				p := open(t)
				p.Exec("CREATE TABLE t (id BIGINT, amount NUMERIC(9,2), note TEXT, day TEXT)")
				return output(p)
			}})
		})
	}
}

// output is the table t.
func output(p Place) sinktest.Output {
	modes := map[sinktest.Mode]database.Option{sinktest.Replace: database.Replace()}
	return sinktest.Output{
		Write:      func(mode sinktest.Mode) pipeline.Sink { return database.Write(p.DB, "t", modes[mode]) },
		Read:       func() pipeline.Source[sinktest.Row] { return database.Read[sinktest.Row](p.DB, "t") },
		ReadNarrow: func() pipeline.Source[sinktest.Narrow] { return database.Read[sinktest.Narrow](p.DB, "t") },
	}
}

// The fixture is a dump of what release a9f624c wrote. Never make it again.
func TestALedgerOfVersion1InADatabaseKeepsItsKeysAndInputs(t *testing.T) {
	dump := string(lo.Must(os.ReadFile("testdata/ledger-1.sql")))
	InEach(t, func(t *testing.T, p Place) {
		p.Exec(dump)
		sinktest.Continue(t, output(p))
	})
	t.Run("in another schema on the search path", func(t *testing.T) {
		p, other := InPostgres(t), NewName()
		p.Exec(dump + "CREATE SCHEMA " + other + "; ALTER TABLE mr2_ledger SET SCHEMA " + other)
		sinktest.Continue(t, output(p.WithSearchPath(other+","+p.Rows("SELECT current_schema()"))))
	})
}
