package exec_test

import (
	"errors"
	"strings"
	"testing"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestStagesAreNamedAndOneKeyIsShuffledOnce(t *testing.T) {
	latest := op.Latest(op.KeyBy(From([]Sample{{}}), KeyOf), NOf)
	result, err := job.Run(t.Context(), op.CountByKey(op.Map(latest, TagOf)).To(pipeline.Discard()))
	OK(t, err)
	Fails(t, errors.New(result.Plan), "key by KeyOf", "latest", "map TagOf", "count by key")
	Equal(t, strings.Count(result.Plan, "no shuffle"), 1)
}
