package warehouse

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/sqltext"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

func sqlType(c Column) string { return typeInSQL(c.Parsed()) }

func typeInSQL(t *schema.Type) string {
	t = t.NonNull()
	switch {
	case t.Kind == schema.Slice:
		return typeInSQL(t.Elem) + "[]"
	case t.Kind == schema.Map:
		return "MAP(" + typeInSQL(t.Key) + ", " + typeInSQL(t.Elem) + ")"
	case t.Kind == schema.Struct:
		return "STRUCT(" + listOf(t.Fields, func(f schema.Field) string {
			return sqltext.Identifier(f.Name) + " " + typeInSQL(f.Type)
		}) + ")"
	case t.Kind == schema.BigDecimal:
		return lo.Ternary(t.Precision == 0, "DECIMAL(38,18)", strings.ToUpper(t.String()))
	case t.Kind == schema.Time:
		return lo.Ternary(t.Unit == time.Nanosecond, "TIMESTAMP_NS", "TIMESTAMP")
	case t.Kind == schema.String:
		return lo.Ternary(t.Logical == schema.UUID, "UUID", "VARCHAR")
	case t.Kind == schema.Bytes && t.Logical == schema.Plain:
		return "BLOB"
	}
	name, _, _ := strings.Cut(t.String(), "(") // The others have DuckDB's names.
	return cmp.Or(map[string]string{"uint": "UINTEGER", "float16": "FLOAT"}[name], strings.ToUpper(name))
}

func listOf[T any](items []T, describe func(T) string) string {
	return strings.Join(lo.Map(items, func(item T, _ int) string { return describe(item) }), ", ")
}

// keepNaN stops DuckDB from skipping a row group by bounds that leave NaN out, though it counts as the largest number.
const keepNaN = "can_have_nan = true"

// fileLiteral keeps DuckDB from taking a path for a glob.
func fileLiteral(path string) string { return sqltext.Literal(exactly(path)) }

func exactly(path string) string {
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(path)
}

func typesOf(columns []Column) string {
	return "{" + listOf(columns, func(c Column) string { return sqltext.Literal(c.Name) + ": " + sqltext.Literal(sqlType(c)) }) + "}"
}

// selecting returns a query of the table's columns, which are those of from unless they are constant or among the last that it lacks.
func (t *Table) selecting(constants Spec, lacks int, from string) string {
	return "SELECT " + listOf(t.AllColumns(), func(c Column) string {
		if slices.Contains(t.Columns[len(t.Columns)-lacks:], c) {
			return "NULL::" + sqlType(c)
		} else if value, ok := constants[c.Name]; ok {
			return sqltext.Literal(value) + "::" + sqlType(c)
		}
		return sqltext.Identifier(c.Name) + "::" + sqlType(c)
	}) + " FROM " + from
}

// View returns the table as a view with no rows, or a view as it is.
func (t *Table) View() View {
	nulls := "SELECT " + listOf(t.AllColumns(), func(c Column) string { return "NULL::" + sqlType(c) }) + " WHERE false"
	return View{
		Name:    t.Name,
		Columns: lo.Map(t.AllColumns(), func(c Column, _ int) string { return c.Name }),
		Query:   cmp.Or(t.Query, nulls),
	}
}

func (t *Table) hiveOptions() string {
	if len(t.PartitionColumns) == 0 {
		return "hive_partitioning = false"
	}
	return "hive_partitioning = true, hive_types = " + typesOf(t.PartitionColumns)
}

// externalView lists the files itself, to skip those that a job would.
func (t *Table) externalView(job *task.Job) (View, error) {
	view, e := t.View(), t.External
	files, err := dataset.List(job, []string{e.Location})
	if err != nil || len(files) == 0 {
		return view, err
	}
	options := map[string]string{
		"json":    "format = 'newline_delimited', columns = " + typesOf(t.Columns),
		"parquet": "union_by_name = true, " + keepNaN,
	}[e.Format]
	if e.Format == "csv" {
		types := "auto_detect = false, columns = "
		if e.Header {
			types = "union_by_name = true, types = "
		}
		options = fmt.Sprintf(`delim = %s, quote = '"', escape = '"', header = %t, skip = 0, comment = '', `,
			sqltext.Literal(cmp.Or(e.Separator, ",")), e.Header) + types + typesOf(t.Columns)
	}
	paths := listOf(files, func(f dataset.File) string { return fileLiteral(f.Path) })
	view.Query = t.selecting(nil, 0, fmt.Sprintf("read_%s([%s], %s, %s)", e.Format, paths, options, t.hiveOptions()))
	return view, nil
}

// whereIs returns the path that a file has at this moment.
func whereIs(files storage.FS, f dataset.File) string {
	if _, err := files.Stat(f.Path); errors.Is(err, fs.ErrNotExist) {
		return f.RetiredPath
	}
	return f.Path
}

// storedView lets DuckDB prune by the k=v folders, except where a path does not tell the partition.
func (w Warehouse) storedView(t *Table) View {
	view := t.View()
	var branches []string
	inFolders := map[int][]string{}
	for _, partition := range t.Paths() {
		spec := SpecOf(partition)
		for _, f := range t.Partitions[partition] {
			input := w.Input(t, partition, f)
			if path := whereIs(w.FS, input); path == input.Path &&
				(partition == "" || !strings.Contains(w.Dir, "=") && !slices.Contains(lo.Values(spec), "")) {
				inFolders[f.Lacks] = append(inFolders[f.Lacks], path)
			} else {
				branches = append(branches,
					t.selecting(spec, f.Lacks, fmt.Sprintf("read_parquet(%s, hive_partitioning = false, "+keepNaN+")", fileLiteral(path))))
			}
		}
	}
	for _, lacks := range slices.Sorted(maps.Keys(inFolders)) {
		branches = slices.Insert(branches, 0, t.selecting(nil, lacks,
			fmt.Sprintf("read_parquet([%s], %s, "+keepNaN+")", listOf(inFolders[lacks], fileLiteral), t.hiveOptions())))
	}
	view.Query = cmp.Or(strings.Join(branches, " UNION ALL "), view.Query)
	return view
}

// Select returns a query of a view or an external table, for rows that match any of the filters.
func (t *Table) Select(shape *schema.Shape, filters []Spec) (query string, args []any) {
	query = "SELECT " + listOf(shape.Fields,
		func(f schema.Field) string { return sqltext.Identifier(f.Name) }) + " FROM " + sqltext.Identifier(t.Name)
	if len(filters) == 0 || slices.ContainsFunc(filters, func(s Spec) bool { return len(s) == 0 }) {
		return query, nil
	}
	return query + " WHERE " + strings.Join(lo.Map(filters, func(filter Spec, _ int) string {
		return strings.Join(lo.Map(slices.Sorted(maps.Keys(filter)), func(name string, _ int) string {
			args = append(args, filter[name])
			return sqltext.Identifier(name) + " = ?"
		}), " AND ")
	}), " OR "), args
}
