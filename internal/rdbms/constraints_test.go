package rdbms_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
)

func childTable(actions string) string {
	return "CREATE TABLE child (parent BIGINT, CONSTRAINT owner FOREIGN KEY (parent) REFERENCES t (id) " + actions + ");" +
		"INSERT INTO child VALUES (1)"
}

func TestReplacingAParentLeavesItsChildAlone(t *testing.T) {
	for _, action := range []string{"CASCADE", "SET NULL"} {
		InEach(t, func(t *testing.T, p Place) {
			p.Exec(pairTable + childTable("ON DELETE "+action))
			Fails(t, run(t, from(pair{1, "x"}).To(database.Write(p.DB, "t", database.Replace()))), "foreign key owner", action, "Upsert")
			OK(t, run(t, from(pair{1, "x"}).To(database.Write(p.DB, "t", database.Upsert("id")))))
			Equal(t, p.Rows("SELECT * FROM t JOIN child ON id = parent"), "1:x:1")
		})
	}
}

func TestParentAndChildAreReplacedInEitherOrder(t *testing.T) {
	for _, action := range []string{"", "ON DELETE CASCADE"} {
		InEach(t, func(t *testing.T, p Place) {
			p.Exec(pairTable + childTable(action))
			parent := func(id int64) pipeline.Pipeline {
				return from(pair{id, "x"}).To(database.Write(p.DB, "t", database.Replace()))
			}
			child := func(id int64) pipeline.Pipeline {
				return from(id).To(database.Write(p.DB, "child", database.Replace()))
			}
			OK(t, run(t, pipeline.Together(child(5), parent(5))))
			OK(t, run(t, pipeline.Together(parent(6), child(6))))
			Equal(t, p.Rows("SELECT * FROM t, child"), "6:x:6")
		})
	}
}

func TestADeferredConstraintFailsTheJobBeforeItsFilesCommit(t *testing.T) {
	refused := func(t *testing.T, p Place, table, part string) {
		rows, out := from(9, 9), t.TempDir()
		err := run(t, pipeline.Together(rows.To(files.WriteTSV(out)), rows.To(database.Write(p.DB, table))))
		Fails(t, err, part)
		Equal(t, []any{errors.Is(err, job.ErrCommitted), len(Tree(t, out)), p.Rows("SELECT * FROM " + table)}, []any{false, 0, "1"})
	}
	InSome(t, "sqlite postgres pgx", func(t *testing.T, p Place) {
		p.Exec(pairTable + childTable("DEFERRABLE INITIALLY DEFERRED"))
		refused(t, p, "child", "foreign key")
	})
	InSome(t, "postgres", func(t *testing.T, p Place) {
		p.Exec("CREATE TABLE u (n INT UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO u VALUES (1)")
		refused(t, p, "u", "u_n_key")
	})
}

func TestComputedColumnsAreLeftToTheDatabase(t *testing.T) {
	InEach(t, func(t *testing.T, p Place) {
		const columns = " (id BIGINT, twice BIGINT GENERATED ALWAYS AS (id * 2) STORED, v TEXT);"
		p.Exec("CREATE TABLE t" + columns + "CREATE TABLE twin" + columns + "INSERT INTO t (id, v) VALUES (4, 'a')")
		for _, mode := range []database.Option{{}, database.Upsert("id"), database.Upsert("twice"), database.Replace()} {
			OK(t, run(t, op.Values(pipeline.From(database.Read[record.Record](p.DB, "t"))).To(database.Write(p.DB, "twin", mode))))
			Equal(t, p.Rows("SELECT * FROM twin"), "4:8:a")
		}
		OK(t, run(t, op.Values(pipeline.From(database.Read[pair](p.DB, "t"))).To(database.Write(p.DB, "t", database.Replace()))))
	})
}

func TestNoNameShadowsAnUpsertsOwn(t *testing.T) {
	InEach(t, func(t *testing.T, p Place) {
		type row struct {
			N int
			S string
		}
		for _, name := range []string{"s", "t", "ranked"} {
			p.Exec("CREATE TABLE " + name + " (n INT, s TEXT); INSERT INTO " + name + " VALUES (1, 'a'), (2, 'b')")
			OK(t, run(t, from(row{9, "z"}, row{2, "y"}).To(database.Write(p.DB, name, database.Upsert("n")))))
			Equal(t, p.Rows("SELECT * FROM "+name+" ORDER BY n"), "1:a 2:y 9:z")
		}
	})
}

func TestAnUpsertComparesKeysAsTheTableDoes(t *testing.T) {
	upsert := func(t *testing.T, p Place, columns string) {
		p.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, " + columns + "); INSERT INTO t VALUES (1, 'ann')")
		OK(t, run(t, from(pair{2, "ANN"}, pair{3, "bob"}, pair{4, "BOB"}).To(database.Write(p.DB, "t", database.Upsert("v")))))
		Equal(t, p.Rows("SELECT * FROM t ORDER BY id"), "2:ann 4:BOB")
	}
	InSome(t, "sqlite", func(t *testing.T, p Place) {
		upsert(t, p, "v TEXT COLLATE NOCASE")
		upsert(t, p, "v TEXT COLLATE NOCASE PRIMARY KEY")
		upsert(t, p, "v TEXT, UNIQUE (v COLLATE NOCASE)")
	})
	InSome(t, "mysql", func(t *testing.T, p Place) {
		upsert(t, p, "v VARCHAR(1000)")
		upsert(t, p, "v TEXT")
		long := strings.Repeat("x", 5000)
		OK(t, run(t, from(pair{5, long + "a"}, pair{6, long + "b"}).To(database.Write(p.DB, "t", database.Upsert("v")))))
		Equal(t, p.Rows("SELECT id FROM t ORDER BY id"), "2 4 5 6")
	})
}
