//go:build unix

package spark_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/google/uuid"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/samber/lo"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/database/postgres"
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/s3"
	"github.com/mr2/mr2/scalar"
)

type payment struct {
	N      int64
	ID     uuid.UUID
	Amount scalar.Decimal `mr2:",decimal(9,2)"`
	Day    scalar.Date
	Tags   []string
}

// lake takes a database, a catalog's folder and a folder in S3. It sends one table of each of the first two to all three.
func lake(args []string) (pipeline.Pipeline, error) {
	db, err := postgres.Open(args[0])
	catalog, catalogErr := sqlitecatalog.Open("lake", args[1]+"/catalog.db", args[1])
	rows := op.Values(op.Latest(op.KeyBy(op.Values(pipeline.Union(
		pipeline.From(database.Read[payment](db, "spark_in")), pipeline.From(iceberg.Read[payment](catalog, "default.t")),
	)), func(p payment) int64 { return p.N }), func(p payment) scalar.Date { return p.Day }))
	return pipeline.Together(
		rows.To(database.Write(db, "spark_out")), rows.To(iceberg.Write(catalog, "default.t", iceberg.Replace())),
		rows.To(files.WriteParquet(args[2], files.Append())),
	), errors.Join(err, catalogErr)
}

func TestPostgreSQLIcebergAndS3(t *testing.T) {
	args := []string{os.Getenv("MR2_TEST_POSTGRES"), t.TempDir(), os.Getenv("MR2_TEST_S3") + "/" + uuid.NewString()}
	cluster := onSpark(t, "lake", args...)
	if args[0] == "" {
		t.Skip("it needs PostgreSQL: run it under .ci/databases")
	}
	admin, db := lo.Must(sql.Open("pgx", args[0])), lo.Must(postgres.Open(args[0]))
	lo.Must(admin.ExecContext(t.Context(), `DROP TABLE IF EXISTS spark_in, spark_out;
		CREATE TABLE spark_in (n bigint, id uuid, amount numeric(9,2), day date, tags text[]); CREATE TABLE spark_out (LIKE spark_in)`))
	OK(t, admin.Close())
	catalog := lo.Must(sqlitecatalog.Open("lake", args[1]+"/catalog.db", args[1]))
	made := func(n int64, day int) payment {
		return payment{n, uuid.New(), scalar.NewDecimal(n*101, 2), scalar.NewDate(2024, 1, day), []string{"é"}}
	}
	old, changes := []payment{made(1, 1), made(2, 1)}, []payment{made(2, 2), made(3, 2)}
	lo.Must(job.Run(t.Context(), op.Values(pipeline.From(pipeline.Slice(old))).To(iceberg.Write(catalog, "default.t", iceberg.Create()))))
	lo.Must(job.Run(t.Context(), op.Values(pipeline.From(pipeline.Slice(changes))).To(database.Write(db, "spark_in"))))

	OK(t, lo.T2(job.Run(t.Context(), lo.Must(lake(args)), cluster, job.Storage(s3.Storage()))).B)
	for _, source := range []pipeline.Source[payment]{
		database.Read[payment](db, "spark_out"), iceberg.Read[payment](catalog, "default.t"), files.ReadParquet[payment](args[2]),
	} {
		var got []payment
		lo.Must(job.Run(t.Context(), op.Values(pipeline.From(source)).To(pipeline.Into(&got)), job.Storage(s3.Storage())))
		slices.SortFunc(got, func(a, b payment) int { return int(a.N - b.N) })
		Equal(t, fmt.Sprint(got), fmt.Sprint(append(old[:1:1], changes...)))
	}
}
