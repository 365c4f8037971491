package codec_test

import (
	"bytes"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/testing/typegen"
)

func TestValuesOfRandomTypesComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		row := typegen.Options{}.Struct(t, 3)
		shape, want, got := lo.Must(schema.NewShape(row, nil, "")), typegen.Value(t, row), typegen.Value(t, row)
		encoded := codec.AppendValue(shape, make([]byte, 0, rapid.IntRange(0, 99).Draw(t, "room")), typegen.Ref(want))
		Equal(t, len(codec.DecodeValue(shape, encoded, typegen.Ref(got), new(schema.Arena))), 0)
		Equal(t, got.Interface(), want.Interface(), typegen.Comparing())
	})
}

func TestKeysOfRandomTypesSortAsTheirValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		row := typegen.Options{Ordered: true}.Struct(t, 2)
		shape, descending := lo.Must(schema.NewShape(row, nil, "")), rapid.Bool().Draw(t, "descending")
		key := lo.Must(codec.NewKey(shape, lo.Times(len(shape.Leaves), func(i int) codec.SortColumn {
			return codec.SortColumn{Leaf: i, Descending: descending}
		})))
		a, b, back := typegen.Ref(typegen.Value(t, row)), typegen.Ref(typegen.Value(t, row)), typegen.Ref(typegen.Value(t, row))
		first, second := key.Append(nil, a), key.Append(nil, b)
		key.Decode(first, back, new(schema.Arena))
		if descending {
			first, second = second, first
		}
		Equal(t, []int{bytes.Compare(first, second), shape.Root.Compare(a, back)}, []int{shape.Root.Compare(a, b), 0})
	})
}
