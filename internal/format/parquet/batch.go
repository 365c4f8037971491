package parquet

import (
	"fmt"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// rowBatch is rows that are filled a column at a time. It goes on past a bad value, so that the other rows can be used.
type rowBatch struct {
	rows   schema.Ref
	stride uintptr
	arena  *schema.Arena
	budget *pool.Pool
	// faults has the first of each bad row.
	faults map[int]error
	// fault is that of the nested value being read, and spent about the memory that it has taken.
	fault error
	spent int64
}

func (b *rowBatch) row(i int) schema.Ref { return b.rows.Add(uintptr(i) * b.stride) }

func (b *rowBatch) reject(row int, n *node, err error) {
	if b.faults[row] == nil {
		b.faults[row] = text.InColumn(n.Name, err)
	}
}

func (n *node) setNull(r schema.Ref) error {
	if !n.Type.AllowsNull() && !n.Optional {
		return text.ErrNull
	}
	n.Type.Clear(r)
	return nil
}

// fillScalars fills a scalar column of the first count rows, a run of values that are not NULL at a time.
func (b *rowBatch) fillScalars(n *node, count int) {
	l := n.leaves[0]
	for row := 0; row < count; {
		if l.at == l.size {
			l.refill(count - row)
		}
		run := min(count-row, l.size-l.at)
		if !l.dense && n.Type.IsPointer() && n.Type.Elem.Kind != schema.Nullable {
			if filled := b.fillPointers(l, n.Type.Elem, b.row(row).Add(n.Offset), run); filled > 0 {
				row += filled
				continue
			}
		}
		if !l.dense {
			for i, level := range l.defined[l.at:][:run] {
				if level < l.Definition {
					run = i
					break
				}
			}
		}
		var err error
		dst := b.row(row).Add(n.Offset)
		if run == 0 {
			if l.at, err = l.at+1, n.setNull(dst); err == nil {
				run = 1
			}
		} else {
			run, err = b.fillRun(l, n.Type, dst, b.stride, run)
		}
		row += run
		if err != nil {
			b.reject(row, n, err)
			row++
		}
	}
}

// fillPointers fills up to n pointers, with no branch on which are nil, and returns their number. If a value is bad it takes none.
func (b *rowBatch) fillPointers(l *leaf, elem *schema.Type, dst schema.Ref, n int) int {
	var present [schema.MaxNew]uint8
	n, count := min(n, len(present)), 0
	for i, level := range l.defined[l.at:][:n] {
		*schema.At[schema.Ref](dst.Add(uintptr(i) * b.stride)) = schema.Ref{}
		present[count%len(present)] = uint8(i)
		count += batch.Count(level == l.Definition)
	}
	at, taken, values := l.at, l.taken, b.arena.New(elem, max(1, count))
	if _, err := l.take(values, elem.Size, count); err != nil {
		l.at, l.taken = at, taken
		return 0
	}
	for i, row := range present[:count] {
		*schema.At[schema.Ref](dst.Add(uintptr(row) * b.stride)) = values.Add(uintptr(i) * elem.Size)
	}
	l.at = at + n
	return n
}

// fillRun is leaf.take for a type that may be Nullable. It may take fewer.
func (b *rowBatch) fillRun(l *leaf, t *schema.Type, dst schema.Ref, stride uintptr, n int) (int, error) {
	if t.Kind != schema.Nullable {
		return l.take(dst, stride, n)
	} else if !t.IsPointer() {
		for i := 1; i < n; i++ {
			t.NewInner(dst.Add(uintptr(i)*stride), b.arena)
		}
		return b.fillRun(l, t.Elem, t.NewInner(dst, b.arena), stride, n)
	}
	n = min(n, schema.MaxNew)
	values, size := b.arena.New(t.Elem, n), t.Elem.Size
	for i := range uintptr(n) {
		*schema.At[schema.Ref](dst.Add(i * stride)) = values.Add(i * size)
	}
	return b.fillRun(l, t.Elem, values, size, n)
}

// fillNested fills a nested column of one row, and returns about the memory that it takes.
func (b *rowBatch) fillNested(n *node, row int) int64 {
	b.fault, b.spent = nil, 0
	b.read(n, b.row(row).Add(n.Offset))
	if b.fault != nil {
		b.reject(row, n, b.fault)
	}
	return b.spent
}

func (b *rowBatch) note(fault error) {
	if b.fault == nil {
		b.fault = fault
	}
}

func (n *node) skip() {
	for _, l := range n.leaves {
		l.skip()
	}
}

func (b *rowBatch) read(n *node, r schema.Ref) {
	first := n.leaves[0]
	level := first.definition()
	if level < n.definition {
		b.note(n.setNull(r))
		n.skip()
		return
	}
	t, r := n.Type.Fill(r, b.arena)
	switch {
	case n.children == nil:
		_, err := first.take(r, 0, 1)
		b.note(err)
		if err == nil && t.IsString() && !first.isConverted {
			b.spent += int64(len(r.Text()))
		}
	case n.repeated == nil:
		for _, fill := range n.defaults {
			b.note(fill(r))
		}
		for more := n.witnessed != nil; more; more = first.Repeat > n.witnessed.Repeat && first.nextRepeat() > n.witnessed.Repeat {
			first.skip()
		}
		for _, child := range n.children {
			good := b.fault == nil
			b.read(child, r.Add(child.Offset))
			if good && b.fault != nil {
				b.fault = text.InColumn(child.Name, b.fault)
			}
		}
	default:
		if t.Kind != schema.Array {
			t.Make(r, 0, b.arena)
		}
		count := 0
		if level < n.repeated.Definition {
			n.skip()
		} else {
			count = b.readElements(n, t, r)
		}
		b.note(t.CheckLen(count))
	}
}

func (b *rowBatch) readElements(n *node, t *schema.Type, r schema.Ref) (count int) {
	var entry schema.Entry
	if t.Kind == schema.Map {
		entry = t.NewEntry()
	}
	for more := true; more; more, count = n.leaves[0].nextRepeat() >= n.repeated.Repeat, count+1 {
		good := b.fault == nil
		if t.Kind != schema.Map {
			b.read(n.children[0], t.Element(r, count, b.arena))
		} else {
			b.read(n.children[0], entry.Key)
			b.read(n.children[1], entry.Value)
			t.Put(r, entry)
			if b.fault == nil && t.Reflect(r).Len() <= count {
				b.fault = fmt.Errorf("the key %v appears twice", t.Key.Reflect(entry.Key))
			}
		}
		if good && b.fault != nil {
			b.fault = text.InElement(count, b.fault)
		}
		if b.spent += int64(t.Elem.Size); b.spent > batchBytes {
			must(b.budget.CheckRecord(b.spent))
		}
	}
	return count
}
