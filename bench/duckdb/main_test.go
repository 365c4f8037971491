//go:build cgo

package main

import (
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/bench/internal/jobs"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
)

func TestTheFieldWorkloadsGiveDuckDBsRows(t *testing.T) {
	db := lo.Must(sql.Open("duckdb", ""))
	defer func() { OK(t, db.Close()) }()
	for _, name := range jobs.Field() {
		in, ours, theirs := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "out")
		OK(t, errors.Join(data.Generate(in, data.Spec{Workload: name, Scale: 0.004, Shape: data.Plain}), rewriteParquet(db, in),
			runQuery(db, name, in, theirs)))
		lo.Must(job.Run(t.Context(), lo.Must(jobs.New(name, in, ours)), job.Memory(32<<20)))
		digest := func(dir string) data.Digest {
			if data.WritesParquet(name) {
				return lo.Must(digestOf(db, dir))
			}
			return lo.Must(data.DigestOf(dir, name))
		}
		if got, want := digest(ours), digest(theirs); got != want || got.Rows == 0 {
			t.Errorf("%s wrote %v, want %v", name, got, want)
		}
	}
}
