package parquet

import (
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
)

// boundLength is about how much of a long value stands for it in a file's statistics.
const boundLength = 256

// withShortBounds returns a column of strings or bytes whose statistics stay small. The library would copy
// each row group's least and greatest value into the footer, which is held in memory, however long they are.
func withShortBounds(node parquet.Node) parquet.Node { return parquet.Leaf(boundedType{node.Type()}) }

type (
	boundedType   struct{ parquet.Type }
	boundedBuffer struct{ parquet.ColumnBuffer }
	boundedPage   struct{ parquet.Page }
)

func (t boundedType) NewColumnBuffer(column, values int) parquet.ColumnBuffer {
	return boundedBuffer{t.Type.NewColumnBuffer(column, values)}
}

func (b boundedBuffer) Page() parquet.Page { return boundedPage{b.ColumnBuffer.Page()} }

func (p boundedPage) Bounds() (least, greatest parquet.Value, ok bool) {
	least, greatest, ok = p.Page.Bounds()
	if prefix, cut := shorten(least.ByteArray()); cut {
		least = parquet.ByteArrayValue(prefix)
	}
	if prefix, cut := shorten(greatest.ByteArray()); cut {
		greatest = parquet.ByteArrayValue(utf8.AppendRune(slices.Clip(prefix), utf8.MaxRune))
	}
	return least, greatest, ok
}

// shorten cuts a long value between characters, and before a byte that sorts below the greatest character.
func shorten(value []byte) (prefix []byte, cut bool) {
	for i := boundLength; i < len(value); i++ {
		if utf8.RuneStart(value[i]) && value[i] < string(utf8.MaxRune)[0] {
			return value[:i], true
		}
	}
	return nil, false
}
