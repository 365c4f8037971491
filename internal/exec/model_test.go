package exec_test

import (
	"testing"

	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	"github.com/mr2/mr2/internal/testing/model"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
)

func TestRandomChainsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model.Check(t,
			job.Memory(rapid.SampledFrom([]int64{64 << 20, 1 << 20, 9 << 20}).Draw(t, "memory")),
			job.Workers(rapid.IntRange(1, 4).Draw(t, "workers")),
			ForceSpills(rapid.Bool().Draw(t, "spills")))
	})
}

func TestMain(m *testing.M) { Main(m, "300") }
