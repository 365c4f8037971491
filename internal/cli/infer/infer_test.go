package infer_test

import (
	"strings"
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

func TestTheStructHasAFieldForEachColumn(t *testing.T) {
	path := File(t, "a.csv", "order id,price,day\n1,1.50,2024-01-31\n2,20.00,\n")
	table, err := infer.Inspect(infer.Input{Path: path}, func(p pipeline.Pipeline) error { return lo.T2(job.Run(t.Context(), p)).B })
	OK(t, err)
	declaration := strings.Join(strings.Fields(string(lo.Must(table.GoStruct("Sale")))), " ")
	for _, want := range []string{"type Sale struct", "OrderID int64", "Price scalar.Decimal", "Day *scalar.Date", "files.ReadCSV[Sale]"} {
		if !strings.Contains(declaration, want) {
			t.Errorf("%s lacks %q", declaration, want)
		}
	}
}
