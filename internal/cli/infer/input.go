package infer

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/samber/lo"

	"github.com/mr2/mr2/avro"
	"github.com/mr2/mr2/excel"
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/ocf"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/format/xlsx"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// The formats, as flags name them.
const (
	CSV     = "csv"
	TSV     = "tsv"
	JSON    = "json"
	Parquet = "parquet"
	Excel   = "xlsx"
	Avro    = "avro"
)

// FormatOf returns the format and the compression that a path's extensions name. Either may be empty.
func FormatOf(path string) (format, compression string) {
	c, plain := delimited.CompressionOf(filepath.Clean(path))
	formats := map[string]string{
		".csv": CSV, ".tsv": TSV, ".tab": TSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON,
		".parquet": Parquet, ".pq": Parquet, ".xlsx": Excel, ".xlsm": Excel, ".avro": Avro,
	}
	return formats[strings.ToLower(filepath.Ext(plain))], strings.TrimPrefix(c.Extension, ".")
}

// Input is a file, a folder or a glob, and how to read it.
type Input struct {
	Path string
	// Format follows the names of the files if it is empty.
	Format string
	// Columns, if set, is their schema.
	Columns string
	// Sheet is that of a workbook.
	Sheet string
	// The rest is for text. Null is NULL's text, if that is not the usual one.
	NoHeader, BackslashEscapes                         bool
	Delimiter, Charset, Null, TimeLayout, NumberLayout string
	SkipLines                                          int
	Footer, Members                                    string
}

// Run runs a job on one worker.
type Run func(pipeline.Pipeline) error

// Table is what an input was found to hold.
type Table struct {
	Input
	Schema *schema.Columns
	// seen says which columns had no NULL. It is nil if nothing is known of that.
	seen *guess
	// hasFolders is set if k=v folders lie inside the input.
	hasFolders bool
}

// setting is an option, and the Go that gives it.
type setting struct {
	option files.Option
	call   string
}

func (in *Input) given() (settings []setting) {
	add := func(isGiven bool, option files.Option, call string, arguments ...any) {
		if isGiven {
			settings = append(settings, setting{option, fmt.Sprintf("files."+call, arguments...)})
		}
	}
	add(!in.NoHeader && (in.Format == CSV || in.Format == TSV || in.Format == Excel), files.Header(), "Header()")
	add(in.BackslashEscapes, files.BackslashEscapes(), "BackslashEscapes()")
	add(in.Delimiter != "", files.Separator(in.Delimiter), "Separator(%q)", in.Delimiter)
	add(in.Charset != "", files.Charset(in.Charset), "Charset(%q)", in.Charset)
	add(in.Null != "", files.Null(in.Null), "Null(%q)", in.Null)
	add(in.TimeLayout != "", files.TimeLayout(in.TimeLayout), "TimeLayout(%q)", in.TimeLayout)
	add(in.NumberLayout != "", files.NumberLayout(in.NumberLayout), "NumberLayout(%q)", in.NumberLayout)
	add(in.SkipLines != 0, files.SkipLines(in.SkipLines), "SkipLines(%d)", in.SkipLines)
	add(in.Footer != "", files.Footer(in.Footer), "Footer(%q)", in.Footer)
	add(in.Members != "", files.Members(in.Members), "Members(%q)", in.Members)
	return settings
}

func (in *Input) options() []files.Option {
	return lo.Map(in.given(), func(s setting, _ int) files.Option { return s.option })
}

// Source returns the rows, as records.
func (t *Table) Source() pipeline.Source[record.Record] {
	read := map[string]func(string, ...files.Option) pipeline.Source[record.Record]{
		CSV: files.ReadCSV[record.Record], TSV: files.ReadTSV[record.Record], JSON: files.ReadJSON[record.Record],
		Parquet: files.ReadParquet[record.Record],
		Avro:    avro.Read[record.Record],
		Excel: func(path string, options ...files.Option) pipeline.Source[record.Record] {
			return excel.ReadSheet[record.Record](path, t.Sheet, options...)
		},
	}[t.Format]
	options := append(t.options(), files.Schema(t.Schema.String()))
	if t.hasFolders {
		options = append(options, files.FolderColumns())
	}
	if t.Columns == "" && !t.NoHeader { // They are those of all files together.
		options = append(options, files.Optional(t.Schema.Names...))
	}
	return read(t.Path, options...)
}

// Inspect reads all of a text input, so that no late value contradicts its columns, and of Parquet the footers.
func Inspect(in Input, run Run) (*Table, error) {
	t := &Table{Input: in}
	t.Delimiter = strings.ReplaceAll(in.Delimiter, `\t`, "\t")
	var names, folders []string
	err := run(pipeline.From(pipeline.Source[stage.None](opaque.Wrap(&task.Source{
		Name: "inspect " + in.Path,
		Row:  reflect.TypeFor[stage.None](),
		Open: func(job *task.Job) ([]task.Split, error) {
			inputs, err := t.list(job)
			for _, file := range inputs {
				folders = lo.Union(folders, lo.Map(file.Input.Partition[min(len(file.Input.Partition),
					len(dataset.PartitionOf(t.root(file)))):], func(v task.PartitionValue, _ int) string { return v.Column }))
			}
			switch {
			case err != nil || t.Columns != "" || t.Format == JSON:
			case t.Format == Parquet:
				t.Schema, err = parquet.DescribeAll(job, inputs, false)
				names = lo.FromPtr(t.Schema).Names
			case t.Format == Avro:
				t.Schema, err = ocf.DescribeAll(job, inputs, false)
				names = lo.FromPtr(t.Schema).Names
			default:
				names, err = t.headers(job, inputs)
			}
			return nil, err
		},
	}))).To(pipeline.Discard()))
	t.hasFolders = len(folders) > 0
	if err != nil {
		return nil, err
	}
	columns := t.Columns
	if t.Schema != nil {
		columns = t.Schema.String()
	} else if columns == "" {
		t.seen = new(guess)
		if err := t.scan(names, run); err != nil && t.Format != JSON && (t.seen.values == 0 || len(names) == 1) && !t.NoHeader {
			return nil, fmt.Errorf("%w; if a title stands above the header, give --skip-lines", err)
		} else if err != nil {
			return nil, err
		}
		if last := len(names) - 1; last > 0 && !t.NoHeader && names[last] == delimited.Named("", last) &&
			t.seen.members[names[last]].values == 0 {
			t.seen.names = names[:last] // It comes of a closing separator.
		}
		columns, names = t.seen.columns(), t.seen.names
	}
	for _, folder := range folders {
		if i, _ := text.Match(folder, names); i < 0 && t.Columns == "" {
			columns += "," + schema.Declare(folder, "string")
		}
	}
	if t.Schema, err = schema.Parse(columns); err == nil && t.Schema.Len() == 0 {
		err = fmt.Errorf("%s has no columns", in.Path)
	}
	return t, err
}

// root returns the folder that the input names, whose own k=v are no columns.
func (t *Table) root(file dataset.File) string {
	if file.Path == storage.DisplayPath(t.Path) {
		return filepath.Dir(t.Path)
	}
	if i := strings.IndexAny(t.Path, "*?["); i >= 0 {
		return filepath.Dir(t.Path[:i])
	}
	return t.Path
}

func (t *Table) list(job *task.Job) ([]dataset.File, error) {
	inputs, err := dataset.List(job, []string{t.Path})
	if err != nil {
		return nil, err
	} else if slices.ContainsFunc(inputs, func(f dataset.File) bool { return f.Size < 0 }) && t.Columns == "" {
		return nil, fmt.Errorf("%s is a pipe, which cannot be read twice: save it, or give its columns with --schema", t.Path)
	} else if t.Format == "" {
		t.Format, _ = FormatOf(lo.FirstOrEmpty(inputs).Path)
	}
	if !slices.Contains([]string{CSV, TSV, JSON, Parquet, Excel, Avro}, t.Format) {
		return nil, fmt.Errorf("the format of %s is unknown: give --from csv, tsv, json, parquet, xlsx or avro", t.Path)
	} else if t.Sheet != "" && t.Format != Excel {
		return nil, fmt.Errorf("%s is no workbook, so --sheet does not apply to it", t.Path)
	}
	return inputs, nil
}

// headers returns every name that a header has or, without headers, one for each field of the first row.
func (t *Table) headers(job *task.Job, inputs []dataset.File) (all []string, _ error) {
	d := delimited.NewDialect(map[string]delimited.Syntax{CSV: delimited.CSV, TSV: delimited.Delimited}[t.Format])
	d.Header, d.SkipLines, d.Backslashes, d.Separator, d.FixedSeparator = true, t.SkipLines, t.BackslashEscapes, cmp.Or(t.Delimiter,
		d.Separator), t.Delimiter != "" || t.NoHeader
	if t.Members != "" {
		d.Members = []string{t.Members}
	}
	if err := d.SetCharset(cmp.Or(t.Charset, "utf-8")); err != nil {
		return nil, err
	}
	headerOf := d.HeaderOf
	if t.Format == Excel {
		headerOf = xlsx.Reader{Sheet: t.Sheet, Dialect: d}.HeaderOf
	}
	for _, file := range inputs {
		names, err := headerOf(job, &file)
		if err != nil {
			return nil, err
		} else if t.NoHeader && len(names) > 0 {
			return lo.Map(make([]string, len(names)), delimited.Named), nil
		} else if 2*lo.Count(names, "") >= len(names) && lo.Count(names, "") > 0 && len(names) > 2 {
			return nil, fmt.Errorf("%s: the header %q lacks names: skip a title with --skip-lines, or give --no-header", file.Path, names)
		} else if delimited.LooksLikeRow(names) {
			return nil, fmt.Errorf("%s: the first line %q looks like a row: give --no-header or, if it is the header, --schema",
				file.Path, names)
		}
		all = lo.UniqBy(append(all, lo.Map(names, delimited.Named)...), strings.ToLower)
	}
	return all, nil
}

// scan shows every value to the guess. The job has one worker, so that columns come in the order in which the input has them.
func (t *Table) scan(names []string, run Run) (err error) {
	if t.Format == JSON {
		rows := pipeline.From(files.ReadJSON[rawRow](t.Path, t.options()...))
		decoder := new(jsontext.Decoder)
		return run(pipeline.AddMapper(rows, stage.MapFunc(func(_ *stage.Context[stage.None, stage.None], _ int64, row rawRow) error {
			decoder.Reset(bytes.NewBuffer(row.Text))
			return t.seen.addJSON(decoder, 0)
		})).To(pipeline.Discard()))
	}
	columns, asText := lo.Map(names, func(name string, _ int) *guess { return t.seen.member(name) }), *t
	if asText.Schema, err = schema.Parse(t.seen.columns()); err != nil || len(names) == 0 {
		return err
	}
	style, sample := text.Style{TimeLayout: t.TimeLayout, NumberLayout: t.NumberLayout}, lo.Must(schema.Parse("n:decimal,t:timestamp_ntz"))
	asText.hasFolders = false
	return run(pipeline.AddMapper(pipeline.From(asText.Source()),
		stage.MapFunc(func(_ *stage.Context[stage.None, stage.None], _ int64, row record.Record) error {
			t.seen.values++
			for i, g := range columns {
				if value := strings.TrimSpace(row.At(i).Text()); value != "" {
					g.addText(plainly(value, &style, sample), ^class(0))
				}
			}
			return nil
		})).To(pipeline.Discard()))
}

// plainly formats a number or a time in the style's layouts in the usual way.
func plainly(value string, style *text.Style, sample *schema.Columns) string {
	for i, layout := range []string{style.NumberLayout, style.TimeLayout} {
		if layout == "" {
			continue
		}
		cell, err := style.ParseCell(value, sample.Cells[i])
		if err == nil && (i > 0 || !leadingZero.MatchString(value)) {
			plain, _ := json.AppendCell(new(text.Style), nil, sample.Cells[i], cell) // What cannot be formatted is left a string.
			return strings.TrimSuffix(string(plain), "T00:00:00")
		}
		// It would be refused as what it looks like.
		if i == 1 && moment.MatchString(value) || i == 0 && number.MatchString(value) && style.TimeLayout == "" {
			return "text"
		}
	}
	return value
}

var leadingZero = regexp.MustCompile(`^(\+|-?0\d)`)
