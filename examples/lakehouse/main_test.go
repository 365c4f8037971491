package main

import (
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestItRunsOnSQLiteAlone(t *testing.T) {
	dir := t.TempDir()
	Equal(t, []int64{lo.Must(run(t.Context(), "", "orders", dir)), lo.Must(run(t.Context(), "", "orders", dir))}, []int64{3, 3})
}

func TestTheNightLeavesTheCurrentOrdersInOneFile(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		lo.Must(run(t.Context(), "", "orders", dir))
		Equal(t, lo.Must(keepCurrent(t.Context(), dir)), []string{"1 ann 24.99", "4 cy 7.00"})
		Equal(t, len(lo.Must(filepath.Glob(dir+"/default.db/orders/data/*.parquet"))), 1)
	}
}

func TestPyIcebergReadsTheValuesThatPostgresHas(t *testing.T) {
	dsn, dir := os.Getenv("MR2_TEST_POSTGRES"), t.TempDir()
	if dsn == "" {
		t.Skip("it needs PostgreSQL and PyIceberg: run it under .ci/databases")
	}
	db := lo.Must(sql.Open("pgx", dsn))
	lo.Must(db.Exec(
		`CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE "Kinds" AS SELECT 1::int2 AS "a b", 0.1::real AS r,
			'NaN'::float8 AS f, 1.50::numeric(5,2) AS n, 2.5 AS free,
		'2024-01-31 09:30+01'::timestamptz AS at, '2024-01-31 09:30'::timestamp AS wall, '2024-01-31'::date AS d,
		'09:30'::time AS t, '1 day'::interval AS span,
		'{"a": 1}'::jsonb AS j, '\x00ff'::bytea AS b, ARRAY[1, NULL] AS ns, ARRAY['glad'::mood] AS moods,
		'x'::char(2) AS c, '::1'::inet AS ip,
		'00000000-0000-0000-0000-000000000001'::uuid AS id; INSERT INTO "Kinds" DEFAULT VALUES`))
	defer func() { OK(t, errors.Join(lo.T2(db.Exec(`DROP TABLE "Kinds"; DROP TYPE mood`)).B, db.Close())) }()
	for range 2 {
		OK(t, lo.T2(run(t.Context(), dsn, "Kinds", dir)).B)
	}
	printed, err := exec.CommandContext(t.Context(), os.Getenv("MR2_TEST_PYICEBERG"), "-c", `
import sys
from pyiceberg.catalog.sql import SqlCatalog
for row in SqlCatalog("lake", uri=f"sqlite:///{sys.argv[1]}/catalog.db").load_table("default.Kinds").scan().to_arrow().to_pylist():
    print(*(value for value in row.values() if value is not None), sep="|")`, dir).CombinedOutput()
	Equal(t, string(printed), `1|0.10000000149011612|nan|1.50|2.500000000000000000|2024-01-31 08:30:00+00:00|2024-01-31 `+
		`09:30:00|2024-01-31|09:30:00|1 day|{"a": 1}|b'\x00\xff'|`+
		"[1, None]|['glad']|x |::1|00000000-0000-0000-0000-000000000001\n\n")
	OK(t, err)
}
