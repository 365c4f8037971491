package typegen

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/testing/testkit"
)

// Write encodes rows as one file.
func Write(job *task.Job, rows []reflect.Value, flat bool, newFormat func([]dataset.Column) (dataset.Format, error)) ([]byte, error) {
	shape, err := schema.NewShape(rows[0].Type(), nil, "value")
	if err != nil {
		return nil, err
	}
	f, err := newFormat(dataset.Columns(new(schema.Shape), shape, func(s *schema.Shape) []schema.Field {
		return lo.Ternary(flat, s.Flat(), s.Fields)
	}))
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err = testkit.InTask(job, f.Need, func(step *task.Step) error {
		encoder := f.NewEncoder(step)
		err := encoder.Begin(&file)
		for i := 0; i < len(rows) && err == nil; i++ {
			err = encoder.Write(&dataset.Bases{1: Ref(rows[i])})
		}
		return cmp.Or(err, encoder.End())
	})
	return file.Bytes(), err
}

// Read decodes a file's rows.
func Read(job *task.Job, path string, row reflect.Type, reader dataset.Reader) (rows []any, _ error) {
	shape := lo.Must(schema.NewShape(row, nil, "value"))
	splits, err := dataset.Open(job, []string{path}, reader, &dataset.Target{Shape: shape})
	for i := 0; i < len(splits) && err == nil; i++ {
		err = testkit.InTask(job, splits[i].Need, func(step *task.Step) error {
			step.Next = task.ConsumerFunc(func(_, r schema.Ref) error {
				rows = append(rows, shape.Root.Reflect(r).Interface())
				return nil
			})
			return splits[i].Read(step)
		})
	}
	return rows, err
}

// Rows draws some values of a struct, and returns them also as Read does.
func Rows(t *rapid.T, row reflect.Type) ([]reflect.Value, []any) {
	rows := lo.Times(rapid.IntRange(1, 12).Draw(t, "rows"), func(int) reflect.Value { return Value(t, row) })
	rows = slices.Repeat(rows, rapid.SampledFrom([]int{1, 1, 9, 60}).Draw(t, "repeats"))
	return rows, lo.Map(rows, func(v reflect.Value, _ int) any { return v.Interface() })
}
