package infer_test

import (
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/cli/infer"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

func TestEachColumnGetsTheNarrowestTypeOfAllItsValues(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.csv", "n,zip,price,day\n1,01234,1.50,2024-01-31\n2,99999,20.00,\n", "n:bigint,zip:string,price:decimal(18,2),day:date"},
		{"lots.csv", "lot,size\n12E3,1.5e-3\n45E1,2e+10\n", "lot:string,size:double"},
		{"a.tsv", "n\tlate\n1\t1\n2.5\tx\n", "n:double,late:string"},
		{"a.jsonl", `{"a":[{"b":1}],"c":1}` + "\n" + `{"a":[{"d":true}],"c":{}}`, "a:array<struct<b:bigint,d:boolean>>,c:json"},
	} {
		table, err := infer.Inspect(infer.Input{Path: File(t, c.name, c.content)}, func(p pipeline.Pipeline) error {
			return lo.T2(job.Run(t.Context(), p, job.Workers(1))).B
		})
		OK(t, err)
		Equal(t, table.Schema.String(), c.want)
	}
}
