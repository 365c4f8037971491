// Package window computes fields of each row of a sorted group from the rows around it.
//
// The group is held, on disk if need be, and each function reads it at its own pace. So neither a group nor a frame need fit in memory.
package window

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/schema"
)

// Unbounded is the reach of a frame that goes to the end of its group.
const Unbounded = math.MaxInt64

// Function says how some fields are computed. It has a Numbering, an Offset or Accumulators.
type Function struct {
	Name   string
	Fields []string
	Numbering
	// Offset is the distance to the row whose fields it takes.
	Offset       *int
	Accumulators []*aggregate.Accumulator
	// The frame of those reaches so many rows, or nanoseconds if it is ByTime.
	Before, After int64
	ByTime        bool
}

func (f Function) String() string {
	return fmt.Sprint(f.Name, f.Fields, lo.FromPtr(f.Offset), f.Accumulators, f.Before, f.After)
}

// Numbering is a way to count a group's rows from 1.
type Numbering int

// The ways.
const (
	RowNumber Numbering = iota + 1
	Rank
	DenseRank
)

// Spec is functions whose fields are known.
type Spec struct {
	Shape *schema.Shape
	// NeedsTimes is set if a frame is by time.
	NeedsTimes bool
	makers     []func(*Group) computer
}

// computer sets its fields of each row in turn.
type computer interface {
	start()
	compute(at place, row schema.Ref) error
}

// place is where a row stands in its group.
type place struct {
	index int64
	// isPeer is set if it sorts as the row before it does.
	isPeer bool
	time   time.Time
}

// Bind checks functions against the struct that they compute.
func Bind(row reflect.Type, functions []Function) (*Spec, error) {
	shape, err := schema.NewShape(row, nil, "value")
	if err != nil {
		return new(Spec), err
	}
	s := &Spec{Shape: shape}
	var named []int
	var faults []error
	for _, f := range functions {
		leaves, err := s.bind(f)
		named = append(named, leaves...)
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", f.Name, err))
		}
	}
	return s, errors.Join(append(faults, aggregate.CheckLeaves(shape, named, true))...)
}

func (s *Spec) bind(f Function) (leaves []int, _ error) {
	if f.Numbering == 0 && f.Offset == nil {
		return s.bindFrame(f)
	}
	for _, name := range f.Fields {
		found, err := s.Shape.Find(name)
		if err != nil {
			return nil, err
		}
		leaves = append(leaves, found...)
	}
	fields := lo.Map(leaves, func(leaf, _ int) schema.Field { return s.Shape.Leaves[leaf] })
	if f.Offset != nil {
		s.makers = append(s.makers, func(g *Group) computer {
			return &shifter{cursor: g.newCursor(), fields: fields, offset: int64(*f.Offset)}
		})
		return leaves, nil
	}
	for _, field := range fields {
		if err := aggregate.CheckCount(field.Type); err != nil {
			return leaves, err
		}
		s.makers = append(s.makers, func(*Group) computer { return &counter{Numbering: f.Numbering, offset: field.Offset} })
	}
	return leaves, nil
}

func (s *Spec) bindFrame(f Function) ([]int, error) {
	if whole, ok := lo.Find(lo.Compact(f.Accumulators), s.needsAllInputs); ok {
		return nil, fmt.Errorf("%s needs all of its inputs at once, so a window cannot take it: use Aggregate, and Join its result",
			whole.Name)
	}
	totals, err := aggregate.Bind(s.Shape.Go, s.Shape, f.Accumulators)
	if f.After < -f.Before {
		err = errors.Join(err, errors.New("the frame ends before it starts"))
	}
	s.NeedsTimes = s.NeedsTimes || f.ByTime
	s.makers = append(s.makers, func(g *Group) computer { return newFrame(g, f, totals) })
	return totals.Leaves, err
}

func (s *Spec) needsAllInputs(a *aggregate.Accumulator) bool {
	totals, _ := aggregate.Bind(lo.FromPtr(a.Input).Row, s.Shape, []*aggregate.Accumulator{a})
	return len(totals.Whole) > 0
}

// counter numbers the rows.
type counter struct {
	Numbering
	offset uintptr
	number int64
}

func (c *counter) start() { c.number = 0 }

func (c *counter) compute(at place, row schema.Ref) error {
	switch {
	case at.isPeer && c.Numbering != RowNumber:
	case c.Numbering == DenseRank:
		c.number++
	default:
		c.number = at.index + 1
	}
	*schema.At[int64](row.Add(c.offset)) = c.number
	return nil
}

// shifter takes fields from another row. Where there is none they are NULL, or zero.
type shifter struct {
	*cursor
	fields []schema.Field
	offset int64
}

func (s *shifter) compute(at place, row schema.Ref) error {
	exists := s.offset >= -at.index && s.offset < s.group.size()-at.index
	for exists && s.index < at.index+s.offset {
		if err := s.advance(); err != nil {
			return err
		}
	}
	for _, f := range s.fields {
		if exists {
			f.Type.Copy(row.Add(f.Offset), s.row.Add(f.Offset))
		} else {
			f.Type.Clear(row.Add(f.Offset))
		}
	}
	return nil
}
