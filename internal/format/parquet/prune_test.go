package parquet

import (
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestAnIndexThatContradictsItsFileIsNotBelieved(t *testing.T) {
	pages := []format.PageLocation{{}, {FirstRowIndex: 10}}
	required := &leaf{Column: &Column{}}
	optional := &leaf{Column: &Column{Definition: 1}}
	allNull := &format.ColumnIndex{NullPages: []bool{true}}
	Equal(t, []bool{
		isCredible(allNull, pages, optional, statistics{}),
		isCredible(allNull, pages, required, statistics{}),
		isCredible(allNull, pages, optional, statistics{Nulls: thrift.New[int64](3)}),
		isCredible(&format.ColumnIndex{NullPages: []bool{true}, NullCounts: []int64{0}}, pages, optional, statistics{}),
	}, []bool{true, false, false, false})
}
