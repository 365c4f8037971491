package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// Contents is what an output's marker says of its files, so that a later job adds none that cannot be read with them.
type Contents struct {
	// Format is the files' usual extension.
	Format    string `json:"format"`
	Separator string `json:"separator,omitempty"`
	// Named is set if the files name their columns.
	Named bool `json:"named,omitempty"`
	// Columns has the class of each column and of each part of one, by its path.
	Columns map[string]string `json:"columns,omitempty"`
}

// LinesFormat is that of lines, which may be the rows of any text format.
const LinesFormat = ".txt"

// ParquetFormat is that of Parquet.
const ParquetFormat = ".parquet"

// AvroFormat is that of Avro.
const AvroFormat = ".avro"

func isText(format string) bool { return format != ParquetFormat && format != AvroFormat }

const textClass = "text"

// Describe adds the classes of fields. Types of one class can be read into one Go type.
func (c *Contents) Describe(fields []schema.Field) {
	c.Columns = map[string]string{}
	for _, f := range fields {
		c.describe(f.Name, f.Type)
	}
}

func (c *Contents) describe(path string, t *schema.Type) {
	path, t = strings.ToLower(path), t.NonNull()
	class := textClass
	switch {
	case t.Logical == schema.Void:
		return
	case t.Logical == schema.Text:
	case t.Kind == schema.Time || t.Logical == schema.Date:
		class = "time"
	case t.Kind == schema.Bool:
		class = "boolean"
	case t.IsNumber():
		class = "number"
	case t.IsScalar():
	case t.Kind == schema.Struct:
		class = "struct"
		for _, f := range t.Fields {
			c.describe(path+"."+f.Name, f.Type)
		}
	default:
		class = "list"
		if t.Kind == schema.Map {
			class = "map"
		}
		c.describe(path+"[]", t.Elem)
	}
	c.Columns[path] = class
}

// with returns the contents of a folder that has the files of both.
func (c Contents) with(added Contents) (Contents, error) {
	switch {
	case c.Format == "" || c.Format == LinesFormat && isText(added.Format):
		return added, nil
	case added.Format == LinesFormat && isText(c.Format):
		return c, nil
	case c.Format != added.Format:
		return c, fmt.Errorf("it holds %s files, and the job writes %s", c.Format, added.Format)
	case c.Columns != nil && (c.Separator != added.Separator || c.Named != added.Named):
		return c, errors.New("its files have another separator than the job writes, or differ in having a header")
	}
	for _, path := range slices.Sorted(maps.Keys(added.Columns)) {
		if class, ok := c.Columns[path]; ok && class != added.Columns[path] {
			return c, fmt.Errorf("its column %q holds a %s, and the job writes a %s", path, class, added.Columns[path])
		}
	}
	added.Columns = lo.Assign(c.Columns, added.Columns)
	return added, nil
}

// Open stages the layout's files in a folder.
func (l *Layout) Open(job *task.Job, dir string, mode commit.Mode) (*Destination, error) {
	policy := commit.Described{Mode: mode, Describe: l.describer(mode, job.Pool)}
	if mode == commit.Replace || mode == commit.ReplacePartitions {
		reads := readsOf(job)
		policy.Approve = func(o *commit.Output) ([]string, error) { return rewrite{o, job, l, reads, mode}.approve() }
	}
	output, err := job.Outputs.Add(job.Context, dir, policy)
	return &Destination{Layout: l, Output: output, Context: job.Context, appends: mode == commit.Append}, err
}

// describer returns a commit.Described's Describe.
func (l *Layout) describer(mode commit.Mode, budget *pool.Pool) func(*commit.Output, []byte) ([]byte, error) {
	return func(o *commit.Output, description []byte) (_ []byte, err error) {
		var present Contents
		switch {
		case description == nil || mode == commit.Replace:
		case len(description) > 0:
			err = json.Unmarshal(description, &present)
		case mode == commit.Append:
			present, err = l.guessContents(o.FS, o.Dir, budget)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", storage.DisplayPath(o.Dir), err)
		}
		all, err := present.with(l.Contents)
		if err != nil && mode == commit.Append {
			return nil, fmt.Errorf("%w: %s cannot be appended to: %w", commit.ErrExists, storage.DisplayPath(o.Dir), err)
		} else if err != nil { // Partitions may be replaced one by one with those of a new kind.
			all = l.Contents
		}
		if !all.Named { // The files' names say all that there is to say.
			return nil, nil
		}
		description, err = json.Marshal(all)
		return append(description, '\n'), err
	}
}

// guessContents goes by a folder's first file, where the marker says nothing.
func (l *Layout) guessContents(files storage.FS, dir string, budget *pool.Pool) (c Contents, _ error) {
	file, err := firstFile(files, dir)
	if file == nil {
		return c, err
	}
	opened, err := files.Open(file.Path)
	if err != nil {
		return c, err
	}
	start, err := io.ReadAll(io.LimitReader(opened, 5))
	err = errors.Join(err, opened.Close())
	if !regexp.MustCompile("^PAR1[\x15\x19]").Match(start) { // A page or the footer follows.
		c.Format = cmp.Or(regexp.MustCompile(`^part-\d+(\.(?:tsv|csv|jsonl))?|`).
			FindStringSubmatch(filepath.Base(file.Path))[1], LinesFormat)
		return c, err
	} else {
		c.Format, c.Named = ParquetFormat, true
		if l.Format.Inspect == nil {
			return c, err
		}
	}
	if columns, err := l.Format.Inspect(files, file, budget); err == nil {
		// Else records cannot hold them, and there is nothing to compare.
		c.Describe(lo.Map(columns.Cells, func(t *schema.Type, i int) schema.Field { return schema.Field{Name: columns.Names[i], Type: t} }))
		// They may be the parts of one value.
		maps.DeleteFunc(c.Columns, func(_, class string) bool { return class == "struct" || class == "list" })
	}
	return c, nil
}

// firstFile returns the first file below a folder, or nil.
func firstFile(files storage.FS, dir string) (*File, error) {
	entries, err := files.ReadDir(dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		path := filepath.Join(dir, entries[i].Name())
		var file *File
		if isHiddenEntry(entries[i]) {
			continue
		} else if !entries[i].IsDir() {
			info, err := entries[i].Info()
			if err != nil {
				return nil, err
			}
			return &File{Path: path, Size: info.Size()}, nil
		} else if file, err = firstFile(files, path); file != nil {
			return file, nil
		}
	}
	return nil, err
}
