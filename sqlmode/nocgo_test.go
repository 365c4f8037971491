//go:build !cgo

package sqlmode_test

import (
	"errors"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sqlmode"
)

func TestWithoutCgoSQLSaysSoAndHybridFallsBack(t *testing.T) {
	p := pipeline.From(pipeline.Slice([]int{1})).To(pipeline.Discard())
	_, err := job.Run(t.Context(), p, sqlmode.Use(sqlmode.SQL))
	Fails(t, err, "built without cgo")
	result, err := job.Run(t.Context(), p, sqlmode.Use(sqlmode.Hybrid))
	OK(t, err)
	Fails(t, errors.New(result.Engine+result.EngineReason), "lot", "built without cgo")
}
