package rdbms_test

import (
	"math"
	"testing"
	"time"

	"github.com/mr2/mr2/database"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

type writing = func(pipeline.Sink) pipeline.Pipeline

// limit has a value that a type would change, and one near it that it keeps.
type limit struct {
	column       string
	misfit, fits writing
}

func checkLimits(p Place, limits ...limit) {
	for _, l := range limits {
		p.T.Log(l.column)
		p.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (value " + l.column + ")")
		Fails(p.T, run(p.T, l.misfit(database.Write(p.DB, "t"))), "column", "value")
		OK(p.T, run(p.T, l.fits(database.Write(p.DB, "t"))))
		Equal(p.T, p.Rows("SELECT count(*) FROM t"), "1")
	}
}

func TestWhatADatabaseWouldRoundIsRefused(t *testing.T) {
	thousandths, hundredths := scalar.NewDecimal(1005, 3), scalar.NewDecimal(101, 2)
	InEach(t, func(t *testing.T, p Place) {
		checkLimits(p,
			limit{"DOUBLE PRECISION", from(9007199254740993).To, from(9007199254740992).To},
			limit{"DOUBLE PRECISION", from(scalar.NewDecimal(1234567890123456789, 10)).To, from(hundredths).To},
			limit{"NUMERIC(19)", from("12345678901234567891").To, from("1234567890123456789").To})
	})
	InSome(t, "postgres pgx mysql", func(t *testing.T, p Place) {
		checkLimits(p,
			limit{"NUMERIC(9,2)", from(1.005).To, from(1.01).To},
			limit{"FLOAT(24)", from(int32(16777217)).To, from(int32(16777216)).To},
			limit{"INT", from(1.5).To, from(2.0).To},
			limit{"TIMESTAMP(0)", from("2024-01-31 09:30:00.7").To, from("2024-01-31 09:30:00.0").To},
			limit{"TIMESTAMP(3)", from(time.UnixMicro(1e15 + 1)).To, from(time.UnixMilli(1e12 + 1)).To},
			limit{"TIME(0)", from("09:30:00.7").To, from("09:30:00").To},
			limit{"DATE", from("2024-01-31 09:30:00").To, from("2024-01-31").To})
	})
	InSome(t, "postgres pgx", func(t *testing.T, p Place) {
		checkLimits(p,
			limit{"MONEY", from(thousandths).To, from(hundredths).To},
			limit{"TIMESTAMP", from("2024-01-31 09:30:00+02:00").To, from("2024-01-31T09:30:00Z").To})
	})
	InSome(t, "postgres", func(t *testing.T, p Place) {
		type prices struct{ Value []scalar.Decimal }
		p.Exec("CREATE DOMAIN cents AS NUMERIC(9,2); CREATE DOMAIN price AS cents")
		checkLimits(p,
			limit{"price[]", from(prices{[]scalar.Decimal{thousandths}}).To, from(prices{[]scalar.Decimal{hundredths}}).To},
			limit{"price", from(thousandths).To, from(hundredths).To},
			limit{"INTERVAL(0)", from(700 * time.Millisecond).To, from(time.Second).To},
			limit{"INTERVAL HOUR TO MINUTE", from(time.Second).To, from(time.Minute).To})
	})
	checkLimits(InSQLite(t), limit{"REAL", from(math.NaN()).To, from(math.Inf(1)).To})
	t.Run("mysql outside the strict mode", func(t *testing.T) {
		checkLimits(InMySQLWith(t, "sql_mode=''"),
			limit{"VARCHAR(1)", from("ab").To, from("a").To},
			limit{"TINYINT", from(128).To, from(127).To},
			limit{"DATETIME", from("2024-01-31 09:30:00+02:00").To, from("2024-01-31 09:30:00").To})
	})
}

func TestSQLiteReadsOurTimesAndWeReadItsOldOnes(t *testing.T) {
	type event struct {
		At time.Time
		N  int
	}
	old, later := time.Date(2024, 1, 31, 9, 30, 0, 5e8, time.UTC), time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC)
	for _, declared := range []string{"TIMESTAMP", "TEXT"} {
		p := InSQLite(t)
		p.Exec("CREATE TABLE t (at " + declared + " PRIMARY KEY, n INT); INSERT INTO t VALUES ('2024-01-31 09:30:00.5 +0000 UTC', 1)")
		rows := []event{{old, 2}, {later, 3}}
		OK(t, run(t, from(rows...).To(database.Write(p.DB, "t", database.Upsert("at")))))
		Equal(t, read(t, database.Query[event](p.DB, "SELECT * FROM t WHERE at >= ? ORDER BY at", database.Args(old))), rows)
		Equal(t, read(t, database.Query[string](p.DB, "SELECT date(at) FROM t WHERE at = ?", database.Args(later))), []string{"2024-02-01"})
	}
}
