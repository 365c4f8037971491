package splitter_test

import (
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/cli/splitter"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
)

func TestRecordsKeepTheirSpellingUnderTheirKey(t *testing.T) {
	in, out := File(t, "in.csv", "k,v\na,\"1\"\nb,2\n\"a\",3\n"), t.TempDir()
	OK(t, lo.T2(job.Run(t.Context(), lo.Must(splitter.Pipeline(splitter.Options{
		Inputs: []string{in},
		Output: out,
		By:     []string{"K"},
		Header: true,
	})))).B)
	Equal(t, Tree(t, out)["a/a-0000"], "k,v\na,\"1\"\n\"a\",3\n")
}
