package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/lookup"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
)

// MaxReducers is the most tasks that a reducer may have.
const MaxReducers = 99_999

// Shuffle is the checked shuffle before a stage.
type Shuffle struct {
	shuffle.Spec
	Combiner operator.Factory
	// Partitions is 0 if it follows the size of the input.
	Partitions int

	group        []int
	partitioning string
	// isCounted is set if the user chose Partitions.
	isCounted bool
}

// fed returns the shapes of what one of a stage's inputs brings to its shuffle.
func (c *compiler) fed(s *Stage, input int) (key, value *schema.Shape) {
	from, feed := s.Inputs[input], lo.NthOrEmpty(s.Node.Feeds, input)
	shape := func(own, given reflect.Type, columns *schema.Columns, role string) *schema.Shape {
		blamed := lo.Ternary(own != nil, s, from)
		shape, err := shapeOf(cmp.Or(own, given), columns, role)
		c.fault(blamed, blamed.Node.Site, err)
		return shape
	}
	value = shape(feed.Value, from.Node.Value, from.ValueSchema, "value")
	if input == 0 || s.Node.Op == Lookup {
		key = shape(feed.Key, from.Node.Key, from.KeySchema, "key")
	}
	return key, value
}

// compileSide gives a lookup's side one unsorted partition to wait in.
func (c *compiler) compileSide(s *Stage) {
	if s.Node.Op != Lookup {
		return
	}
	key, value := c.fed(s, 1)
	s.Side = &Shuffle{Partitions: 1, Spec: shuffle.Spec{Values: []*schema.Shape{value}, IsJoined: true}}
	if key != nil {
		var err error
		s.Side.Key, err = codec.NewKey(key, nil)
		c.fault(s, s.Node.Site, cmp.Or(err, lookup.CheckMapKey(key.Go)))
	}
}

func (c *compiler) compileShuffle(s *Stage) *Shuffle {
	settings, from := s.Node.Shuffle, s.Inputs[0]
	if lo.FirstOrEmpty(s.Node.Feeds).Key != nil { // The key is the operator's own.
		from = s
	}
	out := &Shuffle{Partitions: settings.Reducers}
	before := len(c.faults)
	// Settings belong to the stage before the shuffle, so their faults name it.
	fault := func(setting string, err error) {
		if err != nil {
			c.fault(from, cmp.Or(settings.Sites[setting], s.Node.Site), fmt.Errorf("%s: %w", setting, err))
		}
	}
	var key *schema.Shape
	for input := range s.Inputs {
		firstKey, value := c.fed(s, input)
		key, out.Values = cmp.Or(key, firstKey), append(out.Values, value)
	}
	if _, set := settings.Sites["Reducers"]; set && (settings.Reducers < 1 || settings.Reducers > MaxReducers) {
		fault("Reducers", fmt.Errorf("%d is not between 1 and %d", settings.Reducers, MaxReducers))
	}
	if key == nil {
		return out
	}

	var order []codec.SortColumn
	for _, column := range settings.Sort {
		leaves, err := key.Find(column.Name())
		fault("SortBy", err)
		for _, leaf := range leaves {
			if slices.ContainsFunc(order, func(c codec.SortColumn) bool { return c.Leaf == leaf }) {
				fault("SortBy", fmt.Errorf("column %q is named twice", key.Leaves[leaf].Name))
			} else {
				order = append(order, codec.SortColumn{Leaf: leaf, Descending: column.Descending()})
			}
		}
	}
	var err error
	if out.Key, err = codec.NewKey(key, order); err != nil {
		c.fault(from, from.Node.Site, err)
		return out
	}
	out.group = groupingColumns(out.Key, settings.Group, len(order), func(err error) { fault("GroupBy", err) })
	out.Group = out.Key.Project(out.group)
	if !out.Group.IsPrefix() {
		c.warn(from, "the grouping columns are not the first sort columns, so equal ones may form several groups")
	}

	partitioning, err := lo.FromPtrOr(settings.Partitioner, HashBy(nil)).Bind(&out.Spec, out.group)
	fault("Partition", err)
	out.partitioning = partitioning.Description
	if partitioning.Warning != "" && settings.Reducers != 1 {
		c.warn(from, partitioning.Warning)
	}
	if partitioning.Partitions > 0 {
		if settings.Reducers > 0 && settings.Reducers != partitioning.Partitions {
			fault("Reducers", fmt.Errorf("%d differs from the partitioner's %d ranges", settings.Reducers, partitioning.Partitions))
		}
		out.Partitions = partitioning.Partitions
	}
	out.isCounted = out.Partitions > 0
	if len(out.group) == 0 && settings.Partitioner == nil { // One group needs one task.
		out.Partitions = cmp.Or(out.Partitions, 1)
	}
	if len(c.faults) > before {
		return out
	}
	c.addCombiner(s, out)
	if s.Node.Kind == Join {
		out.IsJoined = true
		s.Join = &join.Spec{Kind: s.Node.Join, NullsMatch: s.Node.NullsMatch, Key: out.Key, Values: [2]*schema.Shape(out.Values)}
	}
	return out
}

func (c *compiler) addCombiner(s *Stage, out *Shuffle) {
	settings := s.Node.Shuffle
	if c.NoCombiners && s.Node.Op == "" {
		return
	}
	out.Combiner, out.HasCombiner = settings.Combiner, settings.Combiner != nil
	if settings.Fold == nil {
		return
	}
	fold := *settings.Fold
	out.Fold, out.Input, out.FoldsLate = &fold, out.Values[0], c.NoCombiners
	if fold.Total == nil {
		fold.Merge = codec.Checked(out.Input, fold.Merge)
		return
	}
	var err error
	out.Values[0], err = shapeOf(fold.Total, nil, "value")
	c.fault(s, s.Node.Site, err)
}

func (c *compiler) warn(s *Stage, text string) {
	c.Warnings = append(c.Warnings, fmt.Sprintf("stage %q: %s", s.Name, text))
}

// groupingColumns returns the named leaves in sort order, or all for nil. If the
// user named any sort columns, they are the first sorted.
func groupingColumns(key *codec.Key, names []string, sorted int, fault func(error)) []int {
	order := lo.Map(key.Order(), func(c codec.SortColumn, _ int) int { return c.Leaf })
	if names == nil {
		return order
	}
	var named []int
	for _, name := range names {
		leaves, err := key.Shape.Find(name)
		if err == nil && sorted > 0 && !lo.Every(order[:sorted], leaves) {
			err = fmt.Errorf("column %q is not among the sort columns", name)
		}
		fault(err)
		named = append(named, leaves...)
	}
	return lo.Filter(order, func(leaf, _ int) bool { return slices.Contains(named, leaf) })
}

// Sampled partitions by ranges of sampled keys.
func Sampled() Partitioner {
	return Partitioner{Bind: func(spec *shuffle.Spec, _ []int) (Partitioning, error) {
		spec.Sampled = true
		return Partitioning{Description: "sampled ranges"}, nil
	}}
}

// HashBy partitions by a hash of the named columns, or of the grouping columns.
func HashBy(names []string) Partitioner {
	return Partitioner{Bind: func(spec *shuffle.Spec, group []int) (Partitioning, error) {
		columns := slices.Clone(group)
		if len(names) > 0 {
			columns = nil
		}
		for _, name := range names {
			leaves, err := spec.Key.Shape.Find(name)
			if err != nil {
				return Partitioning{}, err
			}
			columns = append(columns, leaves...)
		}
		// In the key's own order, so that neither sorting nor spelling moves a key.
		slices.Sort(columns)
		columns = slices.Compact(columns)
		spec.Hash = spec.Key.Project(columns)
		p := Partitioning{Description: "hash of " + columnNames(spec.Key.Shape, columns)}
		if !lo.Every(group, columns) {
			p.Warning = "the partition columns are not all grouping columns, so a group may be split among reducers"
		}
		return p, nil
	}}
}

func columnNames(shape *schema.Shape, leaves []int) string {
	if len(leaves) == 0 {
		return "no column"
	}
	return strings.Join(lo.Map(leaves, func(leaf, _ int) string { return shape.Leaves[leaf].Name }), ", ")
}
