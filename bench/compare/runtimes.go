//go:build unix

package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mr2/mr2/bench/internal/jobs"
)

func (b *bench) sqlMode(ctx context.Context) error {
	pairHeader("lot", "sql", "Ratio")
	return b.eachPlain(ctx, jobs.Names(), func(lot side) error {
		sql := lot
		sql.flags = []string{"-mode", "sql"}
		return b.pair(ctx, lot, sql)
	})
}

const sparkSQL = "sparksql.py"

//go:embed sparksql.py
var sparkSQLScript []byte

func (b *bench) sparkSQLCommand(ctx context.Context, args []string) (*exec.Cmd, error) {
	script := filepath.Join(b.dir, sparkSQL)
	submit := filepath.Join(os.Getenv("SPARK_HOME"), "bin", "spark-submit")
	return exec.CommandContext(ctx, submit,
		append([]string{"--master", b.master, script}, args...)...), os.WriteFile(script, sparkSQLScript, 0o666)
}

func (b *bench) onSpark(ctx context.Context) error {
	header("Workload", "mr2 alone, s", "mr2 on Spark, s", "Spark SQL, s")
	return b.eachPlain(ctx, append(jobs.OnText(), "convert"), func(alone side) error {
		alone.memory = tight
		ours, theirs := alone, alone
		ours.flags, theirs.program = []string{"-spark", b.master}, sparkSQL
		m, err := b.measure(ctx, alone, ours, theirs)
		if err == nil {
			fmt.Printf("| %s | %.2f | %.1f | %.1f |\n", alone.workload, m[0].seconds, m[1].seconds, m[2].seconds)
		}
		return err
	})
}
