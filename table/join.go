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
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Join is [pipeline.Join] of two clustered tables on their clustering columns, with no
// shuffle: each task merges one bucket. Both sources come from [Read], and their rows have
// those columns. The columns must have the same types in both tables, and the tables must
// both be range-clustered or have the same number of buckets.
func Join[L, R, K, V any](left pipeline.Source[L], right pipeline.Source[R], match func(c *stage.Context[K, V], left L, right R) error) pipeline.Builder[K, V] {
	return join(left, right, false, match == nil, func(c *stage.Context[K, V], _ int64, m operator.Match[L, R]) error { return match(c, m.Left, m.Right) })
}

// LeftJoin is [Join] that also calls match, with a nil right, for each left row that has no partner.
func LeftJoin[L, R, K, V any](left pipeline.Source[L], right pipeline.Source[R], match func(c *stage.Context[K, V], left L, right *R) error) pipeline.Builder[K, V] {
	return join(left, right, true, match == nil, func(c *stage.Context[K, V], _ int64, m operator.Match[L, R]) error {
		if !m.Found {
			return match(c, m.Left, nil)
		}
		return match(c, m.Left, new(m.Right))
	})
}

func join[L, R, K, V any](
	left pipeline.Source[L], right pipeline.Source[R], outer, isNil bool, match func(*stage.Context[K, V], int64, operator.Match[L, R]) error,
) pipeline.Builder[K, V] {
	source := &task.Source{Name: "buckets", Row: reflect.TypeFor[operator.Match[L, R]]()}
	j := &bucketJoin{outer: outer, merge: operator.MergeJoin[L, R]}
	if source.Fault = j.check(task.Typed[L](opaque.Open(left)), task.Typed[R](opaque.Open(right))); source.Fault == nil && isNil {
		source.Fault = errors.New("the join's function is nil")
	}
	if source.Fault == nil {
		catalogs := []*task.Catalog{j.left.catalog, j.right.catalog}
		source.Name, source.Open, source.Restore = fmt.Sprintf("buckets of %s and %s", j.left.table.Name, j.right.table.Name), j.open, j.restore
		source.Versioned, source.Parameters = true, fmt.Sprint(j.left.parameters(), j.right.parameters(), outer)
		source.Catalog = &task.Catalog{Settings: catalogs[0].Settings, Storage: cmp.Or(catalogs[0].Storage, catalogs[1].Storage), Enlist: func(job *task.Job) {
			catalogs[0].Enlist(job)
			catalogs[1].Enlist(job)
		}}
	}
	return pipeline.AddMapper(pipeline.From(pipeline.Source[operator.Match[L, R]](opaque.Wrap(source))), stage.MapFunc(match)).Named("join")
}

type bucketJoin struct {
	left, right joinSide
	outer       bool
	merge       func(step *task.Step, left, right operator.Side, outer bool) error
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
		if t := f.Type.NonNull(); (t.Kind == schema.Int && t.Logical == schema.Date) != (column.Type == "date") { // A day's key is not its time's.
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
		return fmt.Errorf("table %s is clustered by %s and table %s by %s: use pipeline.Join", j.left.table.Name, j.left.scheme(), j.right.table.Name, j.right.scheme())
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
	if err := s.eachFile(job, func(input dataset.File, f warehouse.File) { inputs, files[input.Path] = append(inputs, input), f }); err != nil {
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
				return slices.ContainsFunc(lefts[b], func(l piece) bool { return bytes.Compare(l.First, r.Last) <= 0 && bytes.Compare(r.First, l.Last) <= 0 })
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
	side := func(s *joinSide, groups []parquet.RowGroups) operator.Side {
		side := operator.Side{Shape: s.shape, Key: s.key, InKeyOrder: s.table.Clustering.IsInKeyOrder()}
		for _, rowGroups := range groups {
			part := rowGroups.Split(s.target())
			side.Splits, split.Size, split.Need = append(side.Splits, part), split.Size+part.Size, split.Need.Max(part.Need)
		}
		return side
	}
	left, right := side(&j.left, b.Left), side(&j.right, b.Right)
	split.Need = split.Need.Plus(pool.Need{Buffers: 1, Shares: 2})
	split.Read = func(step *task.Step) error { return j.merge(step, left, right, j.outer) }
	return split
}
