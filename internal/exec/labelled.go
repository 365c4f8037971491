package exec

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// labelled collects a task's rows for labelled outputs, sorted by label, and
// writes them one output at a time when the task's other work is done. So any
// number of outputs takes the memory and open files of one.
type labelled struct {
	*chain
	rows    *shuffle.Sorter
	outlets map[string]*task.Outlet
	encoded []byte
}

const routeKeySize = 2

func (c *chain) newLabelled(head *task.Step) *labelled {
	l := &labelled{chain: c}
	if len(c.Plan.Labelled) > 0 {
		l.rows, l.outlets = shuffle.NewSorter(head), map[string]*task.Outlet{}
	}
	c.task.Outlet = l.outlet
	return l
}

func (l *labelled) outlet(label task.Label) (*task.Outlet, error) {
	outlet := l.outlets[label.Name]
	if outlet == nil {
		route := slices.IndexFunc(l.Plan.Routes, func(r plan.Route) bool { return r.Label.Name == label.Name })
		if route < 0 {
			return nil, fmt.Errorf("the output %q has no sink: give it one with Output", label.Name)
		}
		outlet = l.newOutlet(route)
		l.outlets[label.Name] = outlet
	}
	if outlet.Row != label.Row {
		return nil, fmt.Errorf("the output %q takes rows of %s, not %s", label.Name, outlet.Row, label.Row)
	}
	return outlet, nil
}

func (l *labelled) newOutlet(route int) *task.Outlet {
	shape := l.Plan.Labelled[route].ValueShape
	outlet := &task.Outlet{Label: l.Plan.Routes[route].Label, Route: route, Schema: shape.Schema, Slot: schema.New(shape.Go)}
	key := binary.BigEndian.AppendUint16(nil, uint16(route))
	add := checkRecords(task.ConsumerFunc(func(_, row schema.Ref) error {
		l.encoded = codec.AppendValue(shape, l.encoded[:0], row)
		return l.rows.Add(shuffle.Record{Key: key, Value: l.encoded})
	}), nil, shape)
	outlet.Write = func() error { return add.Accept(outlet.Slot, outlet.Slot) }
	return outlet
}

func (l *labelled) deliver() error {
	if len(l.outlets) == 0 {
		return nil
	}
	reclaim := l.task.Mark()
	var sink task.Consumer
	var stage *plan.Stage
	var row schema.Ref
	finish := func() {
		if sink != nil {
			last := l.sinks[len(l.sinks)-1]
			l.call(last.step, last.close)
		}
		reclaim()
	}
	err := l.rows.Drain(func(r shuffle.Record) error {
		if next := l.Plan.Labelled[binary.BigEndian.Uint16(r.Key[:routeKeySize])]; next != stage {
			finish()
			stage, row = next, schema.New(next.ValueShape.Go)
			l.task.Divide(stage.Binding.Need)
			sink = l.newSinkWriter(stage, l.Ordinal)
			if err := l.task.Err(); err != nil {
				return err
			}
		}
		codec.DecodeValue(stage.ValueShape, r.Value, row, &l.task.Arena)
		return sink.Accept(row, row) // The key has no columns.
	})
	if err == nil {
		finish()
	}
	return err
}
