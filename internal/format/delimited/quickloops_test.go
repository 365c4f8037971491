package delimited_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
)

// readsAsAlone checks that a field among others gives what the general parser makes of it, which a longer separator leaves it to.
func readsAsAlone[T any](outer *testing.T, fields *rapid.Generator[string], describe func(T) string) {
	rejects := stage.NewOutput[files.BadRow]("rejects")
	rapid.Check(outer, func(t *rapid.T) {
		values := rapid.SliceOfN(fields, 1, 30).Draw(t, "fields")
		read := func(separator string) []string {
			text := "first-row" + separator + strings.Join(values, "\nrow"+separator) + "\n"
			rows := pipeline.From(files.ReadTSV[T](File(outer, "rows", text), files.Separator(separator), files.Reject(rejects, 100)))
			var got []T
			_, err := job.Run(outer.Context(), rows.To(pipeline.Into(&got)).Output(rejects, pipeline.Discard()))
			OK(t, err)
			return lo.Map(got, func(row T, _ int) string { return describe(row) })
		}
		Equal(t, read("|"), read("||"))
	})
}

type labelled[T any] struct {
	Label string
	Value T
}

func TestAColumnsLoopReadsWhatTheGeneralParserDoes(t *testing.T) {
	numbers := rapid.OneOf(rapid.StringMatching(`-?[0-9]{0,7}\.[0-9]{2}`), rapid.StringMatching(`-?[0-9]{1,20}`),
		rapid.StringMatching(`[-+.0-9:/]{0,10}`), rapid.SampledFrom([]string{"-0", "-0.00", "2147483648"}))
	type priced struct {
		Label string
		Value scalar.Decimal `mr2:",decimal(6,2)"`
	}
	readsAsAlone(t, numbers, func(row priced) string { return row.Value.String() })
	readsAsAlone(t, numbers, func(row labelled[scalar.Decimal]) string { return row.Value.String() })
	readsAsAlone(t, numbers, func(row labelled[float64]) string { return strconv.FormatUint(math.Float64bits(row.Value), 16) })
	readsAsAlone(t, numbers, func(row labelled[int32]) string { return fmt.Sprint(row.Value) })
	readsAsAlone(t, numbers, func(row labelled[int64]) string { return fmt.Sprint(row.Value) })
	dates := rapid.StringMatching(`202[34]-0[24]-(0[01]|2[89]|3[012]|1[:/])x?`)
	readsAsAlone(t, dates, func(row labelled[scalar.Date]) string { return row.Value.String() })
}
