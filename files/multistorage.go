package files

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/task"
)

func levelOption(name string, levels ...fileio.Level) Option {
	return newOption(name, fileio.Writing, func(s *settings) error {
		s.Levels = append(s.Levels, levels...)
		if len(levels) == 0 {
			return fmt.Errorf("%s names no column", strings.Fields(name)[0])
		}
		return nil
	})
}

// SplitBy sends each row to a folder by its values in the named columns, as Pig's
// MultiStorage does: a1/a1-0000, or with two columns and compression
// a1.gz/b1.gz/a1-b1-0000.gz. The number is the task's, and a task writes one file
// for each value. For one file in all, partition a shuffle by those columns first.
//
// A value is escaped as in a URL wherever a file name could not hold it or would be
// hidden. NULL is "null", the string null is "%6Eull" and the empty string
// "%empty". A name of more than 255 bytes fails the job.
func SplitBy(columns ...string) Option {
	return levelOption(task.Call("SplitBy", columns), lo.Map(columns, func(name string, _ int) fileio.Level {
		return func(_ task.Pairs, columns []dataset.Column) (int, dataset.Level, error) {
			names := lo.Map(columns, func(c dataset.Column, _ int) string { return c.Name })
			i, err := text.FieldNamed(name, dataset.FieldsOf(columns))
			if err == nil && i < 0 {
				err = fmt.Errorf("there is no column %q to split by among %q", name, names)
			}
			return i, dataset.Level{}, err
		}
	})...)
}

// SplitByIndex is [SplitBy] with columns counted from 0, the key's first.
func SplitByIndex(indexes ...int) Option {
	return levelOption(task.Call("SplitByIndex", indexes), lo.Map(indexes, func(i, _ int) fileio.Level {
		return func(_ task.Pairs, columns []dataset.Column) (_ int, _ dataset.Level, err error) {
			if i < 0 || i >= len(columns) {
				err = fmt.Errorf("there is no column %d to split by: they are 0 to %d", i, len(columns)-1)
			}
			return i, dataset.Level{}, err
		}
	})...)
}

// SplitByFunc is [SplitBy] with a value that fn computes, such as the day of a
// time. name is its column in [HiveLayout]. Tasks call fn at the same time, and it
// must not keep its arguments. Each of these options adds its levels in turn.
func SplitByFunc[K, V any](name string, fn func(key K, value V) string) Option {
	return levelOption(task.Call("SplitByFunc", name), func(pairs task.Pairs, _ []dataset.Column) (_ int, _ dataset.Level, err error) {
		if key, value := reflect.TypeFor[K](), reflect.TypeFor[V](); value != pairs.Value || !pairs.HasKey(key) {
			err = fmt.Errorf("the function to split by takes (%s, %s), but the pairs are (%s, %s)", key, value, pairs.Key, pairs.Value)
		} else if fn == nil || name == "" {
			err = errors.New("the option SplitByFunc needs a name and a function")
		}
		return -1, dataset.LevelOf(name, fn), err
	})
}

// DropKeys leaves the columns of [SplitBy] out of the rows.
func DropKeys() Option {
	return setting("DropKeys", fileio.Writing, func(s *settings) { s.DropKeys = true })
}

// HiveLayout names the folders of [SplitBy] as Hive, Spark and DuckDB do, such as
// day=2024-01-31/part-00000.csv, and leaves their columns out of the rows.
// [FolderColumns] reads them back.
func HiveLayout() Option {
	return setting("HiveLayout", fileio.Writing, func(s *settings) { s.Hive = true })
}

// EmptyAsNull puts the rows whose value is empty in NULL's folder, as Hive and Spark do. Otherwise
// [HiveLayout] names their folder k=, which DuckDB reads as the empty string and Spark refuses.
func EmptyAsNull() Option {
	return setting("EmptyAsNull", fileio.Writing, func(s *settings) { s.EmptyIsNull = true })
}
