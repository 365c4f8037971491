//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// shape is a kind of input. With no output, run makes it at the scale n, and else reads it with a budget of n MiB.
type shape struct {
	name string
	run  func(ctx context.Context, format, in string, n int, out string) error
}

type item struct {
	ID   int64
	Name string
}

type level[T any] struct {
	N      int64
	Inside []T
}

type nested = level[level[level[level[level[level[level[level[level[level[level[level[item]]]]]]]]]]]]

func wrap[T any](inside T) level[T] { return level[T]{rand.Int64N(1000), []T{inside}} }

func word() string { return strconv.FormatUint(rand.Uint64(), 36) }

func newItem(int) item { return item{rand.Int64N(1e9), word()} }

// Each has about 300 MB of text at scale 10, apart from the small files.
func shapes() []shape {
	columns := strings.Join(lo.Times(1000, func(i int) string { return fmt.Sprintf("c%d:%s", i, []string{"bigint", "string"}[i%2]) }), ",")
	wide := record.MustParse(columns)
	type text struct{ Text string }
	type array struct{ Items []item }
	return []shape{
		newShape("wide", 2500, 0, columns, func() record.Record {
			return lo.Must(record.Of(wide, lo.Times(wide.Len(), func(i int) any {
				return lo.Ternary[any](i%2 == 0, rand.Int64N(1e9), word())
			})...))
		}),
		newShape("long", 15, 0, "", func() text { return text{strings.Join(lo.Times(150_000, func(int) string { return word() }), " ")} }),
		newShape("arrays", 8, 0, "", func() array { return array{lo.Times(100_000, newItem)} }),
		newShape("nested", 100_000, 0, "", func() nested {
			return wrap(wrap(wrap(wrap(wrap(wrap(wrap(wrap(wrap(wrap(wrap(wrap(newItem(0)))))))))))))
		}),
		newShape("files", 1, 10_000, "", func() item { return newItem(0) }),
	}
}

func newShape[T any](name string, rows, copies int, columns string, newRow func() T) shape {
	return shape{name, func(ctx context.Context, format, in string, n int, out string) error {
		write := map[string]func(string, ...files.Option) pipeline.Sink{
			"tsv":     files.WriteTSV,
			"csv":     files.WriteCSV,
			"json":    files.WriteJSON,
			"parquet": files.WriteParquet,
		}[format]
		read := map[string]func(string, ...files.Option) pipeline.Source[T]{
			"tsv":     files.ReadTSV[T],
			"csv":     files.ReadCSV[T],
			"json":    files.ReadJSON[T],
			"parquet": files.ReadParquet[T],
		}[format]
		schema := lo.Ternary(columns == "", files.Option{}, files.Schema(columns))
		if out != "" {
			shuffled := pipeline.AddMapper(pipeline.From(read(in, schema)),
				stage.MapFunc(func(c *stage.Context[int64, T], at int64, row T) error { return c.Emit(at*7919%1009, row) }))
			_, err := job.Run(ctx, op.Values(shuffled.AddReducer(stage.NewIdentityReducer)).
				To(write(out)), job.Memory(int64(n)<<20), job.Scratch(filepath.Dir(out)))
			return err
		}
		made := pipeline.AddMapper(pipeline.From(pipeline.Slice([]int{rows * n})),
			stage.MapFunc(func(c *stage.Context[stage.None, T], _ int64, count int) (err error) {
				for i := 0; i < count && err == nil; i++ {
					err = c.Emit(stage.None{}, newRow())
				}
				return err
			}))
		if copies > 0 {
			made = op.Limit(made, 1)
		}
		_, err := job.Run(ctx, made.To(write(in, schema)), job.Memory(1<<30))
		return errors.Join(err, multiply(in, copies*n))
	}}
}

// multiply gives the one file of a folder more names, up to count.
func multiply(dir string, count int) error {
	found, err := filepath.Glob(filepath.Join(dir, "part-*"))
	for i := 1; i < count && err == nil; i++ {
		name := filepath.Join(dir, fmt.Sprint("copy-", i, filepath.Ext(found[0])))
		if i%10_000 != 0 {
			err = os.Link(found[0], name)
		} else { // A file has a limit of names.
			err, found[0] = os.WriteFile(name, lo.Must(os.ReadFile(found[0])), 0o666), name
		}
	}
	return err
}
