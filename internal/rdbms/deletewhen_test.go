package rdbms_test

import (
	"testing"

	"github.com/mr2/mr2/database"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
)

type feedRow struct {
	ID   int64
	V    *string
	Gone bool
}

func feed(p Place, table string, rows ...feedRow) pipeline.Pipeline {
	return from(rows...).To(database.Write(p.DB, table, database.Upsert("id"), database.DeleteWhen("Gone")))
}

func TestAKeysLastChangeUpdatesInsertsOrDeletesIt(t *testing.T) {
	InEach(t, func(t *testing.T, p Place) {
		p.Exec("CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(3) NOT NULL UNIQUE)")
		p.Exec("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')")
		changes := feed(p, "t", feedRow{1, nil, true}, feedRow{2, nil, true}, feedRow{2, new("B"), false}, feedRow{3, new("C"), false},
			feedRow{3, new("too long"), true}, feedRow{5, new("a"), false}, feedRow{6, nil, true})
		for range 2 {
			OK(t, run(t, changes))
			Equal(t, read(t, database.Query[string](p.DB, "SELECT v FROM t ORDER BY id")), []string{"B", "d", "a"})
		}
		Fails(t, run(t, from(feedRow{}).To(database.Write(p.DB, "t", database.DeleteWhen("Gone")))), "needs Upsert")
		Fails(t, run(t, from(feedRow{}).To(database.Write(p.DB, "t", database.Upsert("id"), database.DeleteWhen("V")))), "boolean")
	})
}

func TestADeletionCascadesToNoOtherTable(t *testing.T) {
	InEach(t, func(t *testing.T, p Place) {
		p.Exec("CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(3))")
		p.Exec("CREATE TABLE u (id BIGINT PRIMARY KEY, v VARCHAR(3), t BIGINT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)")
		p.Exec("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		p.Exec("INSERT INTO u VALUES (7, 'x', 1)")
		Fails(t, run(t, feed(p, "t", feedRow{1, nil, true})), "would change rows of", "CASCADE")
		Equal(t, p.Rows("SELECT count(*) FROM u"), "1")
		OK(t, run(t, pipeline.Together(feed(p, "t", feedRow{1, nil, true}), feed(p, "u", feedRow{7, nil, true}))))
		Equal(t, p.Rows("SELECT id FROM t"), "2")
	})
}
