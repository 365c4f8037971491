package parquet_test

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func TestABadValueAmongNullsCostsOnlyItsOwnRow(t *testing.T) {
	type row[N any] struct {
		ID int
		N  *N
	}
	random, dir := rand.New(rand.NewPCG(5, 5)), filepath.Join(t.TempDir(), "rows")
	var want []row[int8]
	rows := lo.Times(3000, func(id int) row[int64] {
		switch n := random.Int64N(130); {
		case n%3 == 0 || id/200 == 3:
			want = append(want, row[int8]{ID: id})
			return row[int64]{ID: id}
		case n < 128:
			want = append(want, row[int8]{id, new(int8(n))})
			return row[int64]{id, &n}
		default:
			return row[int64]{id, &n}
		}
	})
	MustRun(t, From(rows).To(files.WriteParquet(dir)))
	var got []row[int8]
	var bad []files.BadRow
	rejects := stage.NewOutput[files.BadRow]("bad")
	read := pipeline.From(files.ReadParquet[row[int8]](dir, files.Reject(rejects, 3000)))
	MustRun(t, read.To(pipeline.Into(&got)).Output(rejects, pipeline.Into(&bad)))
	Equal(t, AsJSON(got), AsJSON(want))
	Equal(t, len(bad) > 0 && len(bad)+len(want) == len(rows), true)
}
