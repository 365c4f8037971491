// Command postgres times a load into PostgreSQL and an export from it, beside psql's \copy. Run it under .ci/databases.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/database/postgres"
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

type order struct {
	ID       int64
	Customer int32
	Amount   scalar.Decimal
	Placed   time.Time
	Note     string
}

func compare(ctx context.Context, dsn string, rows, runs int) error {
	db, err := postgres.Open(dsn)
	if err != nil {
		return err
	}
	psql := func(statement string) error {
		if said, err := exec.CommandContext(ctx, "psql", "-X", "-d", dsn, "-c", statement).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, said)
		}
		return nil
	}
	run := func(p pipeline.Pipeline) error { return lo.T2(job.Run(ctx, p)).B }
	if err := errors.Join(psql("CREATE TABLE orders (id bigint, customer int, amount numeric(12,2), placed timestamptz, note text)"),
		psql(fmt.Sprintf(
			`\copy (SELECT i, i %% 100003, (i %% 99991 / 100.0)::numeric(12,2), timestamptz '2024-01-01' + i * interval '1 s', `+
				`md5(i::text) FROM generate_series(1, %d) i) TO in.tsv`, rows))); err != nil {
		return err
	}
	// Each pair is ours and then psql's.
	steps := []func() error{
		func() error {
			return run(op.Values(pipeline.From(files.ReadTSV[order]("in.tsv"))).To(database.Write(db, "orders")))
		},
		func() error { return psql(`\copy orders FROM in.tsv`) },
		func() error {
			return run(op.Values(pipeline.From(database.Read[order](db, "orders"))).To(files.WriteTSV("out", files.Overwrite())))
		},
		func() error { return psql(`\copy orders TO out.tsv`) },
	}
	seconds := make([][]float64, len(steps))
	for i := range runs * len(steps) {
		step := i % len(steps)
		if err := errors.Join(psql(lo.Ternary(step < 2, "TRUNCATE orders", "VACUUM orders")), psql("CHECKPOINT")); err != nil {
			return err
		}
		start := time.Now()
		if err := steps[step](); err != nil {
			return err
		}
		seconds[step] = append(seconds[step], time.Since(start).Seconds())
		if err := psql(fmt.Sprintf("SELECT 1 / (count(*) = %d)::int FROM orders", rows)); err != nil {
			return fmt.Errorf("the table has another number of rows: %w", err)
		}
	}
	median := func(step int) float64 { return slices.Sorted(slices.Values(seconds[step]))[runs/2] }
	fmt.Printf("| %d rows | mr2, s | psql, s | Ratio |\n|---|---|---|---|\n", rows)
	for i, name := range []string{"From a file into a table", "From a table into a file"} {
		fmt.Printf("| %s | %.1f | %.1f | **%.2f** |\n", name, median(2*i), median(2*i+1), median(2*i)/median(2*i+1))
	}
	return nil
}

func main() {
	rows, runs := flag.Int("rows", 5_000_000, "how many rows"), flag.Int("runs", 3, "how many runs to take the median of")
	flag.Parse()
	dir, err := os.MkdirTemp("", "mr2-bench")
	if err == nil {
		err = os.Chdir(dir)
	}
	if err == nil {
		err = errors.Join(compare(context.Background(), os.Getenv("MR2_TEST_POSTGRES"), *rows, *runs), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}
