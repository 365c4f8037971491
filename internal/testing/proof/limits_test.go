package proof

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
)

func refusal[T any](t *testing.T, source pipeline.Source[T], parts ...string) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result, err := job.Run(t.Context(), pipeline.From(source).To(pipeline.Discard()), job.Memory(32<<20))
	runtime.ReadMemStats(&after)
	Fails(t, err, parts...)
	Equal(t, []any{result.Stages[0].RecordsOut, after.TotalAlloc-before.TotalAlloc < 32<<20}, []any{int64(0), true})
}

func TestInputPastALimitIsRefusedWithinTheBudget(t *testing.T) {
	line := File(t, "line.txt", `"`)
	OK(t, os.Truncate(line, 1<<30))
	refusal(t, files.ReadLines(line), "line 1", "longer than the limit of 64 MiB")
	refusal(t, files.ReadCSV[string](line), "line 1", "longer than the limit of 64 MiB")

	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	OK(t, errors.Join(lo.T2(w.Write(make([]byte, 1<<20))).B, w.Close()))
	refusal(t, files.ReadLines(File(t, "bomb.gz", strings.Repeat(member.String(), 10_000))), "bomb.gz", "longer than the limit")
	frame := lo.Must((&zstd.Header{WindowSize: 1 << 30}).AppendTo(nil))
	refusal(t, files.ReadLines(File(t, "bomb.zst", string(frame))), "needs a budget of")

	pages := t.TempDir()
	OK(t, lo.T2(job.Run(t.Context(), pipeline.From(pipeline.Slice([]string{strings.Repeat("x", 48<<20)})).
		To(files.WriteParquet(pages, files.Compress("zst"))), job.Memory(1<<30))).B)
	refusal(t, files.ReadParquet[struct{ Value string }](pages), ".parquet", "needs a budget of")

	deep := File(t, "deep.jsonl", `{"other":`+strings.Repeat("[", 1<<20))
	refusal(t, files.ReadJSON[struct{ N *int }](deep), "line 1", "depth")
	refusal(t, files.ReadCSV[record.Record](File(t, "wide.csv", strings.Repeat("a,", 500_000)), files.Header(), files.Schema("b:string")),
		"limit of 20000 columns")
	refusal(t, files.ReadTSV[record.Record](File(t, "number.tsv", "1e999999999"), files.Schema("d:decimal")), "up to 10000 digits")
}
