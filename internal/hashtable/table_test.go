package hashtable_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestMain(m *testing.M) { Main(m, "100") }

func TestATableCountsAsAMapDoes(t *testing.T) {
	type key struct {
		N    int32
		Text string
	}
	encoding := lo.Must(codec.NewKey(lo.Must(schema.NewShape(reflect.TypeFor[key](), nil, "")), nil))
	anyKey := rapid.Custom(func(t *rapid.T) key {
		return key{
			rapid.Int32Range(-300, 300).Draw(t, "n"),
			strings.Repeat(rapid.SampledFrom([]string{"a", "\x01"}).Draw(t, "letter"), rapid.IntRange(0, 20).Draw(t, "length")),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		table := rapid.SampledFrom([]*hashtable.Table{hashtable.New(1), hashtable.In(make([]byte, 1<<20), 1, 0)}).Draw(t, "table")
		want, values, isNew := map[string]int{}, make([]schema.Ref, batch.Max), make([]bool, batch.Max)
		var keys hashtable.Keys
		for _, some := range rapid.SliceOfN(rapid.SliceOfN(anyKey, 1, 200), 1, 8).Draw(t, "batches") {
			keys.Set(encoding, batch.VectorOf(some), batch.Range(0, len(some)))
			Equal(t, table.Reserve(&keys), true)
			table.Insert(&keys, values, isNew)
			for i := range some {
				encoded := string(encoding.Append(nil, schema.RefOf(&some[i])))
				Equal(t, isNew[i], want[encoded] == 0)
				want[encoded]++
				*schema.At[int](values[i])++
			}
		}
		got := map[string]int{}
		OK(t, table.Each(func(encoded []byte, value schema.Ref) error {
			got[string(encoded)] = *schema.At[int](value)
			return nil
		}))
		Equal(t, got, want)
	})
}

func TestATableInARegionSaysWhenItIsFull(t *testing.T) {
	table, values, isNew := hashtable.In(make([]byte, 16<<10), 1, 0), make([]schema.Ref, 1), make([]bool, 1)
	var keys hashtable.Keys
	for keys.AddEncoded([]byte("0")); table.Reserve(&keys); keys.AddEncoded(fmt.Append(nil, table.Len())) {
		table.Insert(&keys, values, isNew)
		keys.Reset()
	}
	table.Find(&keys, values, isNew)
	Equal(t, []any{table.Len() > 100, table.Size() <= 16<<10, isNew[0]}, []any{true, true, true})
}
