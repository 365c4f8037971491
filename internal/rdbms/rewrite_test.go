package rdbms_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/mr2/mr2/database"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

type pair struct {
	ID int64
	V  string
}

const pairTable = "CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a'), (2, 'b');"

// meanwhile marks a source's rows. Another client runs a statement once the first has been read.
func meanwhile(p Place, source pipeline.Source[pair], statement string) pipeline.Builder[stage.None, pair] {
	other := sync.OnceFunc(func() { p.Exec(statement) })
	return op.Map(op.Values(pipeline.From(source)), func(r pair) pair {
		other()
		return pair{r.ID, r.V + "!"}
	})
}

func TestReplacingWhatAQueryReadIsAConflictIfAnotherClientChangedIt(t *testing.T) {
	InEach(t, func(t *testing.T, p Place) {
		p.Exec(pairTable + "CREATE VIEW w AS SELECT * FROM t; CREATE TABLE u (id BIGINT, v TEXT); INSERT INTO u VALUES (7, 't')")
		replace := func(query, statement string) error {
			return run(t, meanwhile(p, database.Query[pair](p.DB, query), statement).To(database.Write(p.DB, "t", database.Replace())))
		}
		for _, c := range []struct{ query, statement, want string }{
			{"SELECT * FROM t", "INSERT INTO t VALUES (3, 'c')", "1:a 2:b 3:c"},
			{"SELECT * FROM w x WHERE id = 1", "UPDATE t SET v = 'B' WHERE id = 2", "1:a 2:B 3:c"},
			{"SELECT * FROM u WHERE id NOT IN (SELECT id FROM t)", "DELETE FROM t WHERE id = 3", "1:a 2:B"},
		} {
			err := replace(c.query, c.statement)
			Equal(t, []any{c.query, errors.Is(err, job.ErrConflict), p.Rows("SELECT * FROM t ORDER BY id")}, []any{c.query, true, c.want})
		}
		OK(t, replace("SELECT * FROM u t", "DELETE FROM t"))
		Equal(t, p.Rows("SELECT * FROM t"), "7:t!")
		ids := op.Values(pipeline.From(database.Query[struct{ ID int64 }](p.DB, "SELECT id FROM w")))
		Fails(t, run(t, ids.To(database.Write(p.DB, "t", database.Replace()))), `without the columns ["v"]`)
	})
}

func TestTwoHandlesOfOneDatabaseAreKnownAsOne(t *testing.T) {
	InSome(t, "sqlite postgres mysql", func(t *testing.T, p Place) {
		p.Exec(pairTable)
		rows := meanwhile(p, database.Read[pair](p.DB, "t"), "INSERT INTO t VALUES (3, 'c')")
		err := run(t, rows.To(database.Write(database.Use(p.SQL, database.Dialect{}), "t", database.Replace())))
		Equal(t, []any{errors.Is(err, job.ErrConflict), p.Rows("SELECT count(*) FROM t")}, []any{true, "3"})
	})
}

func TestAnUpsertConflictsOnlyOverWhatItOverwrites(t *testing.T) {
	InEach(t, func(t *testing.T, p Place) {
		p.Exec(pairTable + "ALTER TABLE t ADD note TEXT")
		for _, c := range []struct {
			statement string
			conflicts bool
			want      string
		}{
			{"UPDATE t SET v = 'B', note = 'n' WHERE id = 2", false, "1:a!:<nil> 2:B:n"},
			{"UPDATE t SET note = 'm' WHERE id = 1", false, "1:a!!:m 2:B:n"},
			{"UPDATE t SET v = 'A' WHERE id = 1", true, "1:A:m 2:B:n"},
			{"DELETE FROM t WHERE id = 1", true, "2:B:n"},
		} {
			rows := meanwhile(p, database.Query[pair](p.DB, "SELECT id, v FROM t WHERE id = 1"), c.statement)
			err := run(t, rows.To(database.Write(p.DB, "t", database.Upsert("id"))))
			if c.conflicts != errors.Is(err, job.ErrConflict) || !c.conflicts && err != nil {
				t.Fatalf("after %s: got %v", c.statement, err)
			}
			Equal(t, p.Rows("SELECT * FROM t ORDER BY id"), c.want)
		}
	})
}
