package parquet

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
)

const (
	// assumedPage bounds the estimate of a column's page, whose size the footer does not give.
	assumedPage = 2 << 20
	// minCut is the least of a row group that is worth reading its dictionaries for.
	minCut         = 256 << 10
	maxStagedBatch = 8 << 20
	// maxBlindCuts bounds the pieces of a row group that has no index of its pages, since each must pass those before it.
	maxBlindCuts = 8
)

// Reader is the dataset.Reader of Parquet.
type Reader struct{}

// Splits gives each map task about the job's split size of the rows that the target's filter may want.
func (Reader) Splits(job *task.Job, inputs []dataset.File, target *dataset.Target) ([]task.Split, error) {
	if err := dataset.VerifyAll(job, inputs); err != nil {
		return nil, err
	}
	splits := make([][]task.Split, len(inputs))
	var mu sync.Mutex
	var total pruning
	var latest *Column
	err := job.Parallel(len(inputs), pool.Need{Files: 1}, func(t *task.Task, i int) error {
		t.Locate = func() string { return inputs[i].Path }
		c := &cutter{file: inputs[i], target: target, splitSize: job.SplitSize}
		if err := c.cutFile(t); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		total.add(c.pruning)
		if !reflect.DeepEqual(latest, c.root) { // Many files share one copy of their schema.
			latest = c.root
		}
		for _, piece := range c.pieces() {
			piece.Root = latest
			splits[i] = append(splits[i], piece.Split(target))
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if target.Filter != nil {
		job.Note(total.String())
	}
	return slices.Concat(splits...), nil
}

// cutter cuts one file into splits.
type cutter struct {
	source
	pruning
	file      dataset.File
	target    *dataset.Target
	splitSize int64
	footer    *footer
	root      *Column
	row       *node
	spans     []sizedSpan
}

// sizedSpan has the size of its rows, and the memory for reading all of their columns and the widest alone.
type sizedSpan struct {
	Span
	size, heap, widest int64
}

func (c *cutter) cutFile(t *task.Task) error {
	if c.file.Size < 0 {
		return errPipe
	}
	opened, err := c.file.Open(t.Env.FS)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	c.source = source{opened, c.file.Size, t.Env.Pool}
	if c.footer, c.root, err = c.readFooter(); err != nil {
		return err
	}
	if c.target.Table != nil {
		if err := c.root.adopt(c.target.Table, c.file.Implied); err != nil {
			return err
		}
	}
	filler, err := c.target.NewFiller(&c.file, t.Current)
	if err != nil {
		return err
	} else if c.row, err = matchRow(c.target, filler, c.root, &t.Arena); err != nil {
		return err
	}
	return guard(func() {
		var start int64
		for i := range c.footer.RowGroups {
			if group := &c.footer.RowGroups[i]; group.Rows > 0 {
				c.cutGroup(group, start)
				start += group.Rows
			}
		}
	})
}

var errPipe = errors.New("a Parquet file cannot be read from a pipe")

func (c *cutter) cutGroup(group *rowGroup, start int64) {
	chunks, size, heap, widest := c.measure(group)
	ranges := c.wantedRows(group)
	offsets := make([][]format.PageLocation, len(chunks))
	cuts := max(1, size/max(c.splitSize, minCut)/2*2) // Less than two splits is not worth a cut.
	if len(ranges) > 0 && (cuts > 1 || ranges[0] != rowRange{0, group.Rows}) {
		for i, l := range c.row.leaves {
			if offsets[i] = c.pageLocations(&group.Columns[l.Leaf]); offsets[i] == nil {
				cuts = min(cuts, maxBlindCuts)
			}
		}
	}
	// The file's size bounds the tasks that a damaged count of rows can ask for.
	step := (group.Rows-1)/min(cuts, group.Rows, 1+c.file.Size/256) + 1
	for _, wanted := range ranges {
		for from := wanted.from; from < wanted.to; {
			span := Span{GroupStart: start, Skip: from, Rows: min(step, wanted.to-from), Chunks: slices.Clone(chunks)}
			for i, pages := range offsets {
				if at := sort.Search(len(pages), func(j int) bool { return pages[j].FirstRowIndex > from }) - 1; at > 0 {
					span.Chunks[i].Data = pages[0].Offset
					span.Chunks[i].Resume = pages[at].Offset
					span.Chunks[i].Passed = pages[at].FirstRowIndex
				}
			}
			c.spans = append(c.spans, sizedSpan{span, int64(float64(size) * float64(span.Rows) / float64(group.Rows)), heap, widest})
			from += span.Rows
		}
	}
}

// measure returns the wanted chunks, the size of their rows, and the memory for reading all of them and the widest alone.
func (c *cutter) measure(group *rowGroup) (chunks []Chunk, size, heap, widest int64) {
	for _, l := range c.row.leaves {
		column := &group.Columns[l.Leaf]
		m := &column.Metadata
		chunk := Chunk{Start: m.DataAt, Codec: m.Codec}
		if m.DictionaryAt > 0 && (m.DictionaryAt < m.DataAt || m.DataAt == 0) {
			chunk.Start = m.DictionaryAt
		}
		if column.OtherFile != "" || column.Encrypted != nil {
			must(fmt.Errorf("its column %q is encrypted or lies in another file, which is not supported", l.Name))
		} else {
			chunk.End = chunk.Start + m.Compressed
			if chunk.Start < 0 || m.Compressed < 0 || m.Size < 0 || m.Compressed > c.file.Size-chunk.Start {
				panic("a column lies outside it")
			} else if m.Values < group.Rows || l.Repeat == 0 && m.Values > group.Rows {
				panic("a column has another number of values than its row group has rows")
			}
		}
		must(checkCodec(m.Codec))
		page := min(m.Size, assumedPage)
		if strings.HasPrefix(c.footer.CreatedBy, "DuckDB") { // It writes a chunk as one page.
			page = min(m.Size, math.MaxInt32)
		}
		chunks, size, heap, widest = append(chunks, chunk), size+min(m.Size, 1<<40), heap+page+page/2, max(widest, page)
	}
	// A dictionary can make values look far smaller than they are once read.
	return chunks, max(size, 8*min(group.Rows, 1<<40)*int64(max(1, len(chunks)))), heap + widest, 3 * widest
}

// pieces divides the spans evenly. Each goes to the piece in which its middle lies.
func (c *cutter) pieces() (pieces []RowGroups) {
	size := task.EvenSplitSize(lo.SumBy(c.spans, func(s sizedSpan) int64 { return s.size }), c.splitSize)
	var passed, last int64
	for _, span := range c.spans {
		if number := (passed + span.size/2) / size; len(pieces) == 0 || number > last {
			pieces, last = append(pieces, RowGroups{File: c.file, FirstRow: span.GroupStart + span.Skip}), number
		}
		c.addSpan(&pieces[len(pieces)-1], span)
		passed += span.size
	}
	return pieces
}

func (c *cutter) addSpan(p *RowGroups, span sizedSpan) {
	heap := span.heap
	if most := c.budget.Working() / 2; heap > most {
		heap = most
		if len(c.row.children) > 1 && span.widest < most {
			p.Staged = min(maxStagedBatch, (most-span.widest)/2) // Garbage takes as much again.
			heap = span.widest + 2*p.Staged
		}
	}
	p.Spans, p.Rows = append(p.Spans, span.Span), span.GroupStart+span.Skip+span.Rows-p.FirstRow
	p.Size, p.Heap = p.Size+span.size, max(p.Heap, heap)
}

// pageLocations returns nil if the chunk has no index.
func (c *cutter) pageLocations(chunk *columnChunk) []format.PageLocation {
	var index format.OffsetIndex
	if chunk.OffsetIndexSize > 0 {
		must(c.readStructure(chunk.OffsetIndexAt, int64(chunk.OffsetIndexSize), &index))
	}
	for i, page := range index.PageLocations {
		if i == 0 && page.FirstRowIndex != 0 ||
			i > 0 && (page.FirstRowIndex < index.PageLocations[i-1].FirstRowIndex || page.Offset <= index.PageLocations[i-1].Offset) {
			panic("its index of pages is out of order")
		}
	}
	return index.PageLocations
}
