package parquet

import (
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
)

// rowRange is rows of a row group, from one and before another.
type rowRange struct{ from, to int64 }

// pruning counts what statistics have ruled out.
type pruning struct{ groups, groupsPruned, rows, rowsPruned int64 }

func (p *pruning) add(other pruning) {
	*p = pruning{p.groups + other.groups, p.groupsPruned + other.groupsPruned, p.rows + other.rows, p.rowsPruned + other.rowsPruned}
}

func (p *pruning) String() string {
	return fmt.Sprintf("pruned by statistics: %d of %d row groups and, with pages, %d of %d rows",
		p.groupsPruned, p.groups, p.rowsPruned, p.rows)
}

// wantedRows returns the rows that the filter cannot rule out, in order.
func (c *cutter) wantedRows(group *rowGroup) []rowRange {
	ranges := []rowRange{{0, group.Rows}}
	for _, byPage := range []bool{false, true} {
		for _, condition := range c.target.Filter {
			n := c.row.leafAt(condition.Offset)
			if !condition.InRow || n == nil || n.Type != condition.Type || len(ranges) == 0 {
				continue
			}
			chunk := &group.Columns[n.leaves[0].Leaf]
			if byPage {
				ranges = intersect(ranges, c.wantedPages(condition, n, chunk, group.Rows))
			} else if !mayHold(condition, n, chunk.Metadata.Statistics, group.Rows) {
				ranges = nil
			}
		}
	}
	c.add(pruning{
		1, 1 - int64(min(1, len(ranges))), group.Rows, group.Rows - lo.SumBy(ranges, func(r rowRange) int64 { return r.to - r.from }),
	})
	return ranges
}

func (c *cutter) wantedPages(condition *dataset.Condition, n *node, chunk *columnChunk, rows int64) (ranges []rowRange) {
	if chunk.ColumnIndexSize == 0 || chunk.OffsetIndexSize == 0 {
		return []rowRange{{0, rows}}
	}
	var index format.ColumnIndex
	must(c.readStructure(chunk.ColumnIndexAt, int64(chunk.ColumnIndexSize), &index))
	pages := append(c.pageLocations(chunk), format.PageLocation{FirstRowIndex: rows})
	if len(pages) != len(index.NullPages)+1 || len(pages) == 1 {
		panic("its two indexes of pages differ")
	}
	if !isCredible(&index, pages, n.leaves[0], chunk.Metadata.Statistics) {
		return []rowRange{{0, rows}}
	}
	for i, allNull := range index.NullPages {
		page, s := rowRange{pages[i].FirstRowIndex, pages[i+1].FirstRowIndex}, statistics{
			Least:    index.MinValues[i],
			Greatest: index.MaxValues[i],
		}
		if allNull {
			s = statistics{Nulls: thrift.New(page.to - page.from)}
		} else if i < len(index.NullCounts) && index.NullCounts[i] >= 0 {
			s.Nulls = thrift.New(index.NullCounts[i])
		}
		last := len(ranges) - 1
		if !mayHold(condition, n, s, page.to-page.from) {
			continue
		} else if last >= 0 && ranges[last].to == page.from {
			ranges[last].to = page.to
		} else {
			ranges = append(ranges, page)
		}
	}
	return ranges
}

// isCredible reports false for an index whose NULLs contradict the schema, its own counts or the chunk's.
func isCredible(index *format.ColumnIndex, pages []format.PageLocation, l *leaf, chunk statistics) bool {
	var nulls int64
	for i, allNull := range index.NullPages {
		rows, counted := pages[i+1].FirstRowIndex-pages[i].FirstRowIndex, lo.NthOr(index.NullCounts, i, -1)
		if counted > rows || counted >= 0 && allNull != (counted == rows) {
			return false
		}
		nulls += lo.Ternary(allNull, rows, max(0, counted))
	}
	return (nulls == 0 || l.Definition > 0) && (!chunk.Nulls.Valid || nulls <= chunk.Nulls.V)
}

func intersect(a, b []rowRange) (both []rowRange) {
	for len(a) > 0 && len(b) > 0 {
		if shared := (rowRange{max(a[0].from, b[0].from), min(a[0].to, b[0].to)}); shared.from < shared.to {
			both = append(both, shared)
		}
		if a[0].to < b[0].to {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return both
}

// mayHold reports whether some of the rows that statistics describe could pass.
func mayHold(condition *dataset.Condition, n *node, s statistics, rows int64) bool {
	l, hasNulls := n.leaves[0], !s.Nulls.Valid || s.Nulls.V > 0
	switch {
	case s.Nulls.Valid && (s.Nulls.V < 0 || s.Nulls.V > rows || s.Nulls.V > 0 && l.Definition == 0): // They contradict the file.
		return true
	case s.Nulls == thrift.New(rows) && len(s.Least)+len(s.Greatest) > 0:
		return true
	case n.Optional && !n.Type.AllowsNull() && hasNulls: // They are read as zeros.
		return true
	case condition.WantsNull():
		return hasNulls
	case s.Nulls == thrift.New(rows):
		return false
	case !l.isPure || l.Physical == format.Int96 || l.Meaning == intervalMeaning:
		return true
	}
	least, greatest := schema.New(l.target.Go), schema.New(l.target.Go)
	if !l.convertBound(s.Least, least) || !l.convertBound(s.Greatest, greatest) {
		return true
	} else if l.target.Kind == schema.Float && l.Meaning != decimalMeaning && !l.isInteger() {
		// Bounds leave out NaN, which is our greatest.
		isReversed := l.target.Compare(least, greatest) > 0
		l.target.SetFloat(greatest, math.NaN())
		return math.IsNaN(l.target.Float(least)) || isReversed || condition.MayHold(least, greatest)
	}
	return l.target.Compare(least, greatest) > 0 || condition.MayHold(least, greatest)
}

func (l *leaf) convertBound(bound []byte, r schema.Ref) bool {
	if bound == nil || l.Physical != format.ByteArray && len(bound) != max(1, l.width()) {
		return false
	}
	words := []int64{wordOf(0, len(bound))}
	if !l.isBytes() {
		(&plainValues{data: bound}).read(l.Column, words)
	}
	_, err := l.convert(words, bound, r, 0)
	return err == nil
}
