package window

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// frame sums up the rows in a range that slides along its group. A least value cannot be taken back out of
// a total, and a float cannot without error. So totals are only ever merged, from three parts:
//
//   - front has, for each of the oldest rows, the total from that row to the front's end.
//   - blocks have one total each for the full blocks after those.
//   - back is the total of the newest rows.
//
// When the front runs out, the next block is read again to become it. So a frame takes memory for a block and for each block's total.
type frame struct {
	Function
	totals *aggregate.Totals
	kind   *schema.Type
	// head is at the next row to enter, if isAhead, and tail at the last of the front.
	head, tail *cursor
	isAhead    bool

	front []suffix
	// first indexes the oldest row that has not left.
	first  int
	blocks []schema.Ref
	// middle is the total of the blocks.
	middle, back, result schema.Ref
	// backRows have backBytes. Each block has the rows that blockRows lists.
	backRows, backBytes int
	blockRows           []int
	one                 [1]schema.Ref
}

type suffix struct {
	place
	total schema.Ref
}

// A block ends at either.
const maxBlockRows, maxBlockBytes = 2 << 10, 256 << 10

func newFrame(g *Group, function Function, totals *aggregate.Totals) *frame {
	f := &frame{Function: function, totals: totals, kind: lo.Must(schema.Compile(totals.Type)), head: g.newCursor(), tail: g.newCursor()}
	f.middle, f.back, f.result = schema.New(totals.Type), schema.New(totals.Type), schema.New(totals.Type)
	return f
}

func (f *frame) start() {
	f.head.start()
	f.tail.start()
	f.kind.Clear(f.middle)
	f.kind.Clear(f.back)
	f.isAhead, f.front, f.first, f.blocks, f.blockRows, f.backRows, f.backBytes = false, f.front[:0], 0, nil, nil, 0, 0
}

// isPast reports whether to lies further after from than reach.
func (f *frame) isPast(from, to place, reach int64) bool {
	if reach == Unbounded {
		return false
	} else if f.ByTime {
		return to.time.After(from.time.Add(time.Duration(reach)))
	}
	return to.index-from.index > reach
}

func (f *frame) compute(at place, row schema.Ref) error {
	if err := f.admit(at); err != nil {
		return err
	} else if err := f.evict(at); err != nil {
		return err
	}
	total := f.back
	if f.first < len(f.front) {
		total = f.result
		f.kind.Copy(total, f.front[f.first].total)
		f.totals.Merge(total, f.middle)
		f.totals.Merge(total, f.back)
	}
	return f.totals.Finish(total, row, &f.head.group.task.Arena)
}

func (f *frame) add(total, row schema.Ref) {
	f.one[0] = total
	f.totals.Add(f.one[:], batch.Vector{First: row}, batch.Range(0, 1))
}

func (f *frame) admit(at place) error {
	for f.isAhead || f.head.index+1 < f.head.group.size() {
		if !f.isAhead {
			if err := f.head.advance(); err != nil {
				return err
			}
		}
		f.isAhead = f.isPast(at, f.head.place, f.After)
		if f.isAhead {
			break
		}
		f.add(f.back, f.head.row)
		f.backRows++
		f.backBytes += f.head.size
		if f.Before != Unbounded && (f.backRows == maxBlockRows || f.backBytes >= maxBlockBytes) {
			f.totals.Merge(f.middle, f.back)
			f.blocks, f.blockRows = append(f.blocks, f.back), append(f.blockRows, f.backRows)
			f.back, f.backRows, f.backBytes = schema.New(f.totals.Type), 0, 0
		}
	}
	return nil
}

// evict leaves the front empty only if the frame is, or if no row ever leaves.
func (f *frame) evict(at place) error {
	for ; f.Before != Unbounded; f.first++ {
		if f.first == len(f.front) {
			if err := f.refill(); err != nil || len(f.front) == 0 {
				return err
			}
		}
		if !f.isPast(f.front[f.first].place, at, f.Before) {
			break
		}
	}
	return nil
}

// refill makes a front of the oldest block, or else of the back.
func (f *frame) refill() error {
	rows := f.backRows
	if len(f.blocks) == 0 {
		f.kind.Clear(f.back)
		f.backRows, f.backBytes = 0, 0
	} else {
		rows, f.blocks, f.blockRows = f.blockRows[0], f.blocks[1:], f.blockRows[1:]
		f.kind.Clear(f.middle)
		for _, block := range f.blocks {
			f.totals.Merge(f.middle, block)
		}
	}
	f.front, f.first = slices.Grow(f.front[:0], rows)[:rows], 0
	for i := range f.front {
		s := &f.front[i]
		if s.total == (schema.Ref{}) {
			s.total = schema.New(f.totals.Type)
		}
		if err := f.tail.advance(); err != nil {
			return err
		}
		s.place = f.tail.place
		f.kind.Clear(s.total)
		f.add(s.total, f.tail.row)
	}
	for i := rows - 2; i >= 0; i-- {
		f.totals.Merge(f.front[i].total, f.front[i+1].total)
	}
	return nil
}
