package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/table"
)

func (c *Console) download(ctx context.Context, t *transfer, arguments []string) error {
	var exponent, withPartition bool
	var names, indexes string
	limit := int64(-1)
	t.countFlag("limit", &limit)
	t.boolFlag("e exponential", &exponent)
	t.boolFlag("wp with-partition", &withPartition)
	t.flags.StringVar(&names, "cn", "", "")
	t.flags.StringVar(&indexes, "ci", "", "")
	if err := t.parse(ctx, c.Warehouse, arguments, 0); err != nil {
		return err
	}
	t.style.NoExponent, t.style.TimeLayout = !exponent, cmp.Or(t.style.TimeLayout, localLayout)
	columns, err := chooseColumns(namesOf(t.table.Columns), names, indexes)
	if err != nil {
		return err
	}
	if withPartition {
		columns = append(columns, namesOf(t.table.PartitionBy)...)
	}
	files, err := c.downloadTargets(ctx, t)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		source := table.Read[record.Record](c.Warehouse, t.table.Name, table.In(files[path]), table.Columns(columns...))
		var written int64
		if err := replaceFile(path, func(file io.Writer) (err error) {
			written, err = c.writeRows(ctx, t, source, file, limit)
			return err
		}); err != nil {
			return err
		}
		c.note("%s downloaded to %s: %d rows", t.table.Name, path, written)
		if limit -= written; limit == 0 {
			break
		}
	}
	return nil
}

func chooseColumns(all []string, names, indexes string) (chosen []string, _ error) {
	switch {
	case names != "" && indexes != "":
		return nil, errors.New("only one of -cn and -ci can be given")
	case names != "":
		return lo.Map(strings.Split(names, ","), func(name string, _ int) string { return strings.TrimSpace(name) }), nil
	case indexes == "":
		return all, nil
	}
	for index := range strings.SplitSeq(indexes, ",") {
		i, err := strconv.Atoi(strings.TrimSpace(index))
		if err != nil || i < 0 || i >= len(all) {
			return nil, fmt.Errorf("-ci has %q, and the columns are 0 to %d", index, len(all)-1)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// downloadTargets returns the partition for each file. Several go to a folder: the path without its extension.
func (c *Console) downloadTargets(ctx context.Context, t *transfer) (map[string]table.Partition, error) {
	partitions, err := c.Warehouse.Partitions(ctx, t.table.Name)
	partitions = lo.Filter(partitions, func(p table.Partition, _ int) bool {
		return lo.EveryBy(lo.Entries(t.partition), func(e lo.Entry[string, string]) bool { return p[strings.ToLower(e.Key)] == e.Value })
	})
	if err != nil || len(partitions) <= 1 {
		return map[string]table.Partition{t.path: t.partition}, err
	}
	extension := filepath.Ext(t.path)
	dir := strings.TrimSuffix(t.path, extension)
	return lo.KeyBy(partitions, func(p table.Partition) string {
		levels := lo.Map(namesOf(t.table.PartitionBy), func(name string, _ int) string {
			return dataset.HiveName(task.PartitionValue{Column: name, Value: p[name]})
		})
		return filepath.Join(dir, t.table.Name+"."+strings.Join(levels, ".")+extension)
	}), os.MkdirAll(dir, 0o777)
}

func (c *Console) writeRows(
	ctx context.Context, t *transfer, source pipeline.Source[record.Record], file io.Writer, limit int64,
) (written int64, _ error) {
	if err := opaque.Open(source).Fault; err != nil {
		return 0, err
	}
	shape := lo.Must(schema.NewShape(reflect.TypeFor[record.Record](), opaque.Open(source).Schema, ""))
	encoder := delimited.NewEncoder(t.dialect, t.style, dataset.Columns(shape, &schema.Shape{}, (*schema.Shape).Flat),
		make([]byte, 256<<10), func(int) error { return nil })
	if err := encoder.Begin(file); err != nil {
		return 0, err
	}
	for row, err := range job.Stream(ctx, pipeline.From(source), c.Options...) {
		if err != nil {
			return 0, err
		} else if written == limit {
			break
		}
		written++
		if err := encoder.Write(dataset.BasesOf(shape, &row.Value)); err != nil {
			return 0, fmt.Errorf("row %d: %w; -cf true writes CSV", written, err)
		}
	}
	return written, encoder.End()
}

// replaceFile leaves the old file unless write succeeds. A pipe or a device is written as it is.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	staged := filepath.Join(filepath.Dir(path), ".mr2-download-"+rand.Text())
	file, err := os.Create(staged)
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(staged, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(staged))
	}
	return nil
}
