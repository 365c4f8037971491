package progressbar

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

func TestTheCaptionHasTheTimeLeftOnceItIsKnown(t *testing.T) {
	Equal(t, caption(job.Progress{Bytes: 2048}), "0 B of 2.0 KiB")
	Equal(t, caption(job.Progress{Bytes: 2048, BytesDone: 1024, Left: 61 * time.Second / 2}), "1.0 KiB of 2.0 KiB, 31s left")
}

func TestALogGetsNoBar(t *testing.T) {
	var log strings.Builder
	OK(t, lo.T2(job.Collect(t.Context(), pipeline.From(pipeline.Slice([]int{1})), On(&log))).B)
	Equal(t, log.String(), "")
}

func ExampleOn() {
	fmt.Println(job.Collect(context.Background(), pipeline.From(pipeline.Slice([]string{"a"})), On(os.Stderr)))
	// Output: [{0 a}] <nil>
}
