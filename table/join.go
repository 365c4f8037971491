package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Join is [pipeline.Join] of two clustered tables on their clustering columns, with no
// shuffle: each task joins one bucket. Both sources come from [Read], and their rows have
// those columns. The columns must have the same types in both tables, and the tables must
// both be range-clustered or have the same number of buckets.
func Join[L, R, K, V any](
	left pipeline.Source[L], right pipeline.Source[R], match func(c *stage.Context[K, V], left L, right R) error,
	options ...pipeline.JoinOption,
) pipeline.Builder[K, V] {
	return joinBuckets(join.Inner, left, right, match == nil, options, func(c *stage.Context[K, V], _ int64, m matched[L, R]) error {
		return match(c, m.Left, m.Right)
	})
}

// LeftJoin is [Join] that also calls match, with a nil right, for each left row that has no partner.
func LeftJoin[L, R, K, V any](
	left pipeline.Source[L], right pipeline.Source[R], match func(c *stage.Context[K, V], left L, right *R) error,
	options ...pipeline.JoinOption,
) pipeline.Builder[K, V] {
	return joinBuckets(join.Left, left, right, match == nil, options, func(c *stage.Context[K, V], _ int64, m matched[L, R]) error {
		if !m.Found {
			return match(c, m.Left, nil)
		}
		return match(c, m.Left, new(m.Right))
	})
}

// matched is a left row with a right one, if one was Found.
type matched[L, R any] struct {
	Left  L
	Right R
	Found bool
}

// sendMatches makes a source's rows of them.
func sendMatches[L, R any](step *task.Step) join.Emit {
	var position int64
	c := operator.NewContext[int64, matched[L, R]](step)
	return operator.EachMatch(c, func(_ stage.None, left L, right *R) error {
		position++
		return c.Send(position, matched[L, R]{left, lo.FromPtr(right), right != nil})
	})
}

func joinBuckets[L, R, K, V any](
	kind join.Kind, left pipeline.Source[L], right pipeline.Source[R], isNil bool, options []pipeline.JoinOption,
	match func(*stage.Context[K, V], int64, matched[L, R]) error,
) pipeline.Builder[K, V] {
	source := &task.Source{Name: "buckets", Row: reflect.TypeFor[matched[L, R]]()}
	j := &bucketJoin{kind: kind, nullsMatch: slices.Contains(options, pipeline.NullsMatch()), newEmit: sendMatches[L, R]}
	if source.Fault = j.check(task.Typed[L](opaque.Open(left)), task.Typed[R](opaque.Open(right))); source.Fault == nil && isNil {
		source.Fault = errors.New("the join's function is nil")
	}
	if source.Fault == nil {
		catalogs := []*task.Catalog{j.left.catalog, j.right.catalog}
		source.Name = fmt.Sprintf("buckets of %s and %s", j.left.table.Name, j.right.table.Name)
		source.Open = j.open
		source.Restore = j.restore
		source.Versioned, source.Parameters = true, fmt.Sprint(j.left.parameters(), j.right.parameters(), kind, j.nullsMatch)
		source.Catalog = &task.Catalog{
			Settings: catalogs[0].Settings,
			Storage:  cmp.Or(catalogs[0].Storage, catalogs[1].Storage),
			Enlist: func(job *task.Job) {
				catalogs[0].Enlist(job)
				catalogs[1].Enlist(job)
			},
		}
	}
	return pipeline.AddMapper(pipeline.From(pipeline.Source[matched[L, R]](opaque.Wrap(source))), stage.MapFunc(match)).Named("join")
}

type bucketJoin struct {
	left, right joinSide
	kind        join.Kind
	nullsMatch  bool
	newEmit     func(*task.Step) join.Emit
}

type joinSide struct {
	*reader
	key *codec.Key
}

func (s *joinSide) bind(source *task.Source) (err error) {
	if err := lo.FromPtr(source).Fault; err != nil {
		return err
	}
	if s.reader, _ = lo.FromPtr(source).Detail.(*reader); s.reader == nil || s.table.Clustering == nil {
		return errors.New("a side is not a clustered table: use pipeline.Join")
	}
	if s.onlyNew {
		return errors.New("a join of buckets reads them whole, so it cannot take OnlyNew")
	}
	s.key, err = clusterKey(s.shape, s.table.Clustering)
	return err
}

// scheme is equal for tables that are clustered alike.
func (s *joinSide) scheme() string {
	c := s.table.Clustering
	types := lo.Map(s.key.Shape.Leaves, func(f schema.Field, _ int) string {
		column, _ := lo.Find(s.table.Columns, func(c warehouse.Column) bool { return c.Name == f.Name })
		if t := f.Type.NonNull(); (t.Kind == schema.Int && t.Logical == schema.Date) != (column.Type == "date") {
			// A day's key is not its time's.
			return column.Type + " read as " + t.String()
		}
		return lo.Must(warehouse.SchemaOf([]warehouse.Column{column})).Types[0].String()
	})
	if c.Ranged {
		return fmt.Sprintf("(%s) into ranges", strings.Join(types, ", "))
	}
	return fmt.Sprintf("(%s) into %d buckets", strings.Join(types, ", "), c.Buckets)
}

func (j *bucketJoin) check(left, right *task.Source) error {
	if err := errors.Join(j.left.bind(left), j.right.bind(right)); err != nil {
		return err
	}
	if j.left.scheme() != j.right.scheme() {
		return fmt.Errorf("table %s is clustered by %s and table %s by %s: use pipeline.Join",
			j.left.table.Name, j.left.scheme(), j.right.table.Name, j.right.scheme())
	}
	return nil
}

// piece is a part of one of a bucket's files.
type piece struct {
	warehouse.File
	rowGroups parquet.RowGroups
}

func (s *joinSide) pieces(job *task.Job) ([]piece, error) {
	var inputs []dataset.File
	files := map[string]warehouse.File{}
	if err := s.eachFile(job, func(input dataset.File, f warehouse.File) {
		inputs, files[input.Path] = append(inputs, input), f
	}); err != nil {
		return nil, err
	}
	splits, err := parquet.Reader{}.Splits(job, inputs, s.target())
	return lo.Map(splits, func(split task.Split, _ int) piece {
		rowGroups := split.Descriptor.(parquet.RowGroups)
		return piece{files[rowGroups.File.Path], rowGroups}
	}), err
}

// bucket describes one task.
type bucket struct{ Left, Right []parquet.RowGroups }

func (j *bucketJoin) open(job *task.Job) (splits []task.Split, _ error) {
	left, err := j.left.pieces(job)
	if err != nil {
		return nil, err
	}
	right, err := j.right.pieces(job)
	number, rowGroups := func(p piece) int { return p.Bucket }, func(p piece, _ int) parquet.RowGroups { return p.rowGroups }
	lefts, rights := lo.GroupBy(left, number), lo.GroupBy(right, number)
	for _, b := range slices.Sorted(maps.Keys(lefts)) {
		partners := rights[b]
		if j.left.table.Clustering.Ranged { // Each write chose its own ranges.
			partners = lo.Filter(right, func(r piece, _ int) bool {
				return slices.ContainsFunc(lefts[b], func(l piece) bool {
					return bytes.Compare(l.First, r.Last) <= 0 &&
						bytes.Compare(r.First, l.Last) <= 0
				})
			})
		}
		splits = append(splits, j.split(bucket{lo.Map(lefts[b], rowGroups), lo.Map(partners, rowGroups)}))
	}
	return splits, err
}

func (j *bucketJoin) restore(_ *task.Job, decode func(any) error) (task.Split, error) {
	var b bucket
	err := decode(&b)
	return j.split(b), err
}

func (j *bucketJoin) split(b bucket) task.Split {
	split := task.Split{Descriptor: b, Input: task.Input{Name: j.left.table.Name}}
	parts := func(s *joinSide, groups []parquet.RowGroups) []task.Split {
		return lo.Map(groups, func(rowGroups parquet.RowGroups, _ int) task.Split {
			part := rowGroups.Split(s.target())
			split.Size, split.Need = split.Size+part.Size, split.Need.Max(part.Need)
			return part
		})
	}
	left, right := parts(&j.left, b.Left), parts(&j.right, b.Right)
	spec := &join.Spec{Kind: j.kind, NullsMatch: j.nullsMatch, Key: j.left.key, Values: [2]*schema.Shape{j.left.shape, j.right.shape}}
	split.Need = split.Need.Plus(join.PartitionNeed())
	split.Read = func(step *task.Step) error {
		return join.Bucket(spec, j.right.key, step, rowsOf(step, left), rowsOf(step, right), j.newEmit(step))
	}
	return split
}

// rowsOf reads a side's rows, each as its own key.
func rowsOf(step *task.Step, splits []task.Split) join.Rows {
	return func(write func(*batch.Batch) error) (err error) {
		var keyed batch.Batch
		inner := &task.Step{Task: step.Task, Stage: step.Stage, Index: step.Index}
		inner.Next = operator.Batches(inner, func(b *batch.Batch) error {
			keyed = *b
			keyed.Keys = b.Values
			return write(&keyed)
		})
		for i := 0; i < len(splits) && err == nil; i++ {
			err = splits[i].Read(inner)
		}
		step.BytesIn += inner.BytesIn
		step.Task.Locate = nil
		return err
	}
}
