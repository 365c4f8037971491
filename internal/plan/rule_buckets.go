package plan

import (
	"reflect"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// sortIntoBuckets puts before a clustered sink the mapper and the shuffle that its clustering asks for.
func sortIntoBuckets(sink *Node) *Node {
	if sink.Sink == nil || sink.Sink.Clustering == nil {
		return sink
	}
	c, row := sink.Sink.Clustering, reflect.TypeFor[schema.Row]()
	keyed := &Node{
		Kind: Mapper, Name: "find buckets", Site: sink.Site, Inputs: sink.Inputs,
		Key: row, Value: row, KeySchema: c.Key, ValueSchema: c.Row, Clusters: c, Bind: c.Bind,
	}
	sorted := &Node{
		Kind: Reducer, Name: "sort buckets", Site: sink.Site, Inputs: []*Node{keyed}, Key: reflect.TypeFor[struct{}](), Value: row,
		Clusters: c,
		New:      operator.EmitRecords, Shuffle: Settings{Sort: c.Order, Reducers: c.Buckets, Partitioner: new(HashBy(c.By))},
	}
	if c.Ranged {
		sorted.Shuffle.Group, sorted.Shuffle.Partitioner = c.By, new(Sampled())
	}
	last := *sink
	last.Inputs = []*Node{sorted}
	return &last
}

func (c *compiler) bindMapper(s *Stage) {
	if s.Node.Bind == nil {
		return
	}
	c.checkUnions(s)
	newConsumer, err := s.Node.Bind(s.pairsOf(s.Inputs[0]))
	c.fault(s, s.Node.Site, err)
	s.New = func(step *task.Step, _ bool) operator.Operator { return operator.Operator{Map: newConsumer(step)} }
}
