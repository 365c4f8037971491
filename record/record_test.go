package record_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/record"
)

func Example() {
	r := record.New(record.MustParse("word:string,count:bigint"))
	r.Field("Word").SetText("hello")
	fmt.Println(r, r.At(1).IsNull())
	// Output: (hello, NULL) true
}

func TestEveryTypeHoldsAValueOrNull(t *testing.T) {
	schema := record.MustParse(" a : BIGINT,b:string,c:double,d:boolean,e:datetime,f:decimal")
	values := []any{int64(0), "", 0.0, false, time.Time{}, decimal.Zero}
	r := lo.Must(record.Of(schema, values...))
	for i, value := range values {
		clone := r.Clone()
		clone.At(i).SetNull()
		Equal(t, []any{r.At(i).Value(), clone.At(i).Value(), clone.Equal(r)}, []any{value, nil, false})
	}
	Fails(t, r.At(0).Set("text"), `column "a" is bigint, not string`)
}

func TestBadSchemasAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"a":                 "expected name:type",
		"a:word":            `"word"`,
		"a:array<int":       "should be closed",
		"a:decimal(2,3)":    "take numbers",
		"a:map<binary,int>": "cannot be binary",
		"a:string,A:bigint": "twice",
		":string":           "no name",
	} {
		_, err := record.Parse(text)
		Fails(t, err, want)
	}
}
