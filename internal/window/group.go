package window

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Group is one task's room for a group at a time. It takes one share.
type Group struct {
	*Spec
	task      *task.Task
	held      *shuffle.Held
	current   *cursor
	computers []computer
	stored    []byte
	largest   int
}

// A row is held as whether it is a peer, its time if frames need that, and its value.
const timeSize = 12

// NewGroup returns an empty one.
func NewGroup(spec *Spec, step *task.Step) *Group {
	g := &Group{Spec: spec, task: step.Task, held: shuffle.NewHeld(step)}
	g.current = g.newCursor()
	g.computers = lo.Map(spec.makers, func(newComputer func(*Group) computer, _ int) computer { return newComputer(g) })
	return g
}

func (g *Group) size() int64 { return int64(g.held.Len()) }

// Add takes the next encoded row. isPeer says that it sorts as the one before it does.
func (g *Group) Add(row []byte, isPeer bool, at time.Time) error {
	g.stored = append(g.stored[:0], byte(batch.Count(isPeer)))
	if g.NeedsTimes {
		g.stored = binary.LittleEndian.AppendUint64(g.stored, uint64(at.Unix()))
		g.stored = binary.LittleEndian.AppendUint32(g.stored, uint32(at.Nanosecond()))
	}
	g.stored = append(g.stored, row...)
	g.largest = max(len(row), lo.Ternary(g.held.Len() > 0, g.largest, 0))
	return g.held.Add(g.stored)
}

// Drain passes on each row with its fields computed, and the size of the largest that those may come from. That empties the group.
func Drain[A any](g *Group, emit func(row *A, size int) error) error {
	return g.drain(func(row schema.Ref) error { return emit(schema.At[A](row), g.largest) })
}

func (g *Group) drain(emit func(row schema.Ref) error) error {
	defer g.held.Reset()
	g.current.start()
	for _, c := range g.computers {
		c.start()
	}
	for range g.size() {
		err := g.current.advance()
		for i := 0; i < len(g.computers) && err == nil; i++ {
			err = g.computers[i].compute(g.current.place, g.current.row)
		}
		if err != nil {
			return err
		} else if err := emit(g.current.row); err != nil {
			return err
		}
	}
	return nil
}

// cursor is at one row of a group, or before the first.
type cursor struct {
	place
	row    schema.Ref
	size   int
	group  *Group
	reader shuffle.HeldReader
}

func (g *Group) newCursor() *cursor { return &cursor{group: g, row: schema.New(g.Shape.Go)} }

func (c *cursor) start() {
	c.reader.Start(c.group.held)
	c.index = -1
}

// advance moves to the next row, of which there must be one.
func (c *cursor) advance() error {
	g := c.group
	stored, err := c.reader.Next()
	if err = cmp.Or(err, g.task.Poll()); err != nil {
		return err
	}
	c.index++
	c.isPeer, c.size, stored = stored[0] == 1, len(stored), stored[1:]
	if g.NeedsTimes {
		c.time = time.Unix(int64(binary.LittleEndian.Uint64(stored)), int64(binary.LittleEndian.Uint32(stored[8:])))
		stored = stored[timeSize:]
	}
	codec.DecodeValue(g.Shape, stored, c.row, &g.task.Arena)
	return nil
}
