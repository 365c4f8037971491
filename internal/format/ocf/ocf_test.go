package ocf_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/ocf"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/testing/typegen"
)

func TestEachRowIsReadOnceWhereverSplitsFall(t *testing.T) {
	type row struct {
		N    int
		Text string
	}
	job, path := NewJob(t, 64<<20), filepath.Join(t.TempDir(), "rows.avro")
	want := lo.Times(3000, func(i int) any { return row{i, strings.Repeat("x", i%200)} })
	shape := lo.Must(schema.NewShape(reflect.TypeFor[row](), nil, ""))
	columns := lo.Map(shape.Fields, func(f schema.Field, _ int) dataset.Column { return dataset.Column{Field: f, Shape: shape} })
	for _, compression := range []string{"none", "snappy", "deflate", "zst"} {
		var file bytes.Buffer
		encoder := lo.Must(ocf.NewFormat(ocf.Options{Compression: compression}, columns)).NewEncoder(nil)
		OK(t, encoder.Begin(&file))
		for _, r := range want {
			OK(t, encoder.Write(&dataset.Bases{schema.RefOf(new(r.(row)))}))
		}
		OK(t, encoder.End())
		OK(t, os.WriteFile(path, file.Bytes(), 0o666))
		marker := file.Bytes()[file.Len()-16:]
		first := bytes.Index(file.Bytes(), marker) + 16
		second := first + bytes.Index(file.Bytes()[first:], marker) + 16
		for _, size := range []int{second - 16, second - 1, second, second + 1, file.Len() / 20, file.Len() - 1, file.Len()} {
			job.SplitSize = int64(size)
			got, err := typegen.Read(job, path, reflect.TypeFor[row](), ocf.Reader{})
			OK(t, err)
			Equal(t, slices.Equal(got, want), true)
		}
	}
}
