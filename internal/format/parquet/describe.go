package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// Describe returns the columns of a file, as records hold them.
func Describe(files storage.FS, file *dataset.File, budget *pool.Pool) (*schema.Columns, error) {
	var u union
	if err := u.addFile(files, file, budget); err != nil {
		return nil, err
	}
	return u.parse()
}

// DescribeAll returns every column that any of the files has and, with folders, their k=v folders as strings.
func DescribeAll(job *task.Job, inputs []dataset.File, folders bool) (*schema.Columns, error) {
	var u union
	for _, file := range inputs {
		if err := cmp.Or(u.addFile(job.FS, &file, job.Pool), job.Context.Err()); err != nil {
			return nil, err
		}
		for i := 0; folders && i < len(file.Input.Partition); i++ {
			u.column(file.Input.Partition[i].Column)
		}
	}
	return u.parse()
}

type union struct {
	columns []*declaration
	byName  map[string]*declaration
}

// declaration has the type that a file gave a column.
type declaration struct{ name, declared, file string }

func (u *union) column(name string) *declaration {
	key := strings.ToLower(name)
	if u.byName == nil {
		u.byName = map[string]*declaration{}
	}
	if u.byName[key] == nil {
		u.byName[key] = &declaration{name: name}
		u.columns = append(u.columns, u.byName[key])
	}
	return u.byName[key]
}

func (u *union) addFile(files storage.FS, file *dataset.File, budget *pool.Pool) error {
	if file.Size < 0 {
		return errPipe
	}
	opened, err := file.Open(files)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	_, root, err := (&source{opened, file.Size, budget}).readFooter()
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	for _, c := range root.Children {
		known, declared := u.column(c.Name), c.declared()
		switch {
		case known.declared == "" || known.declared == "void":
			known.declared, known.file = declared, file.Path
		case known.declared != declared && declared != "void":
			return fmt.Errorf("column %q is %s in %s and %s in %s: choose one with the option Schema",
				c.Name, known.declared, known.file, declared, file.Path)
		}
	}
	return nil
}

func (u *union) parse() (*schema.Columns, error) {
	if len(u.columns) == 0 {
		return nil, errors.New("there is no file to take the columns from: give the option Schema")
	}
	return schema.Parse(strings.Join(lo.Map(u.columns, func(c *declaration, _ int) string {
		return schema.Declare(c.name, cmp.Or(c.declared, "string"))
	}), ","))
}
