package proof

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/cli/statement"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/table"
)

type mixed struct {
	N     *int64
	S     string
	When  *time.Time
	Price *decimal.Decimal
	Tags  []string
	Pairs map[string]*float64
}

// reading returns the rows of a source, or that it refused them with the file's name and without a panic.
func reading[T any](t *testing.T, source pipeline.Source[T], splitSize int64) (rows []pipeline.Pair[int64, T], refused bool) {
	_, err := job.Run(context.Background(), pipeline.From(source).To(pipeline.Into(&rows)).
		SplitSize(splitSize), job.Memory(16<<20), job.Workers(1))
	if err != nil && (strings.Contains(err.Error(), "\ngoroutine ") || !strings.Contains(err.Error(), "/in")) {
		t.Fatal(err)
	}
	return rows, err != nil
}

func sameAtAnySplit[T any](t *testing.T, source pipeline.Source[T], splitSize int64) {
	whole, refused := reading(t, source, 1<<20)
	pieces, piecesRefused := reading(t, source, splitSize)
	Equal(t, []any{pieces, piecesRefused}, []any{whole, refused})
}

// rewritten returns what replaces the content of one file, which is quicker than a folder for each input.
func rewritten(f *testing.F, name string) func(data []byte) string {
	path := File(f, name, "")
	return func(data []byte) string {
		lo.Must0(os.WriteFile(path, data, 0o666))
		return path
	}
}

func FuzzDelimitedText(f *testing.F) {
	f.Add([]byte("\ufeffs;n\r\n\"a\"\"\nb\";-12\r\n\r\nc;\n"), uint8(1))
	f.Add([]byte("1\ta\t2024-01-31\t1.50\t[\"x\"]\t{\"k\":1}\n\\N\t\t\t\t\t"), uint8(2))
	f.Add([]byte("1,a\n123456789012,\"b,\"\n"), uint8(3))
	file := rewritten(f, "in")
	f.Fuzz(func(t *testing.T, data []byte, kind uint8) {
		path, splitSize := file(data), int64(len(data)/(2+int(kind>>5))+1)
		switch kind % 4 {
		case 0:
			sameAtAnySplit(t, files.ReadLines(path), splitSize)
		case 1:
			sameAtAnySplit(t, files.ReadCSV[record.Record](path, files.Header(), files.Schema("n:bigint,s:string")), splitSize)
		case 2:
			sameAtAnySplit(t, files.ReadTSV[mixed](path), splitSize)
		default:
			sameAtAnySplit(t, files.ReadCSV[record.Record](path, files.Schema("n:bigint,s:string")), splitSize)
		}
	})
}

func FuzzJSONLines(f *testing.F) {
	f.Add([]byte(`{"n":1,"S":"\u00e9","when":"2024-01-31T09:30:00+01:00","price":1e3,"tags":["a"],"pairs":{"k":null},"x":[{}]}` + "\n" +
		`{"s":""}`))
	file := rewritten(f, "in")
	f.Fuzz(func(t *testing.T, data []byte) {
		sameAtAnySplit(t, files.ReadJSON[mixed](file(data)), int64(len(data)/3+1))
	})
}

// FuzzOtherText covers what one task streams: arrays of objects, archives, and files with a title or in another character set.
func FuzzOtherText(f *testing.F) {
	rows := op.Values(pipeline.From(pipeline.Slice([]mixed{{S: "a", Tags: []string{"x"}}, {}})))
	endings := []string{"gz", "bz2", "zst", "xz", "lz4", "zip", "json", "csv"}
	for kind, ending := range endings[:5] {
		dir := f.TempDir()
		OK(f, lo.T2(job.Run(f.Context(), rows.To(files.WriteJSON(dir, files.Compress(ending))))).B)
		f.Add([]byte(Tree(f, dir)["part-00000.jsonl."+ending]), uint8(kind))
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	OK(f, errors.Join(lo.T2(io.WriteString(lo.Must(w.Create("a.json")), `{"s":""}`)).B, w.Close()))
	f.Add(archive.Bytes(), uint8(5))
	f.Add([]byte("[\n {\"s\": \"]\", \"tags\": []},\n {\"s\":\"\"}\n]"), uint8(6))
	f.Add([]byte("title\nsep=;\nS; When; Price\n\"a\\\"\";31.01.2024;1.234,5\n"), uint8(7))
	paths := lo.Map(endings, func(ending string, _ int) func([]byte) string { return rewritten(f, "in."+ending) })
	f.Fuzz(func(t *testing.T, data []byte, kind uint8) {
		path := paths[kind%8](data)
		if kind%8 < 7 {
			reading(t, files.ReadJSON[mixed](path), 1<<20)
		} else {
			reading(t, files.ReadCSV[mixed](path, files.SkipLines(1), files.Header(), files.BackslashEscapes(), files.Charset("gbk"),
				files.TimeLayout("02.01.2006"), files.NumberLayout("1.234,5"), files.Optional("N", "Tags", "Pairs")), 1<<20)
		}
	})
}

func FuzzParquet(f *testing.F) {
	rows := []mixed{
		{new(int64(1)), "a", new(time.Unix(1, 0)), new(decimal.New(15, -1)), []string{"x", "y"}, map[string]*float64{"k": nil}}, {},
	}
	for _, compression := range []string{"none", "snappy"} {
		dir := f.TempDir()
		OK(f, lo.T2(job.Run(f.Context(), pipeline.From(pipeline.Slice(rows)).To(files.WriteParquet(dir, files.Compress(compression))))).B)
		f.Add([]byte(Tree(f, dir)["part-00000.parquet"]))
	}
	file := rewritten(f, "in")
	f.Fuzz(func(t *testing.T, data []byte) {
		reading(t, files.ReadParquet[mixed](file(data)), 1<<20)
		reading(t, files.ReadParquet[record.Record](file(data), files.Where("S", ">", "")), 1)
	})
}

func FuzzStatements(f *testing.F) {
	f.Add("create external table if not exists p.`t` (a bigint comment 'it''s') partitioned by (b string) range clustered by (a) " +
		"sorted by (a desc) into 2 buckets location \"x\\n\";")
	f.Add("/* c */ alter table t add partition (a=1), partition (a='2');\nread t (a) 3; add file a as b -f; set a=b; " +
		"tunnel u -fd ';' a t; create view v as select ';' -- c")
	f.Fuzz(func(t *testing.T, script string) {
		count := 0
		for parsed, err := range statement.All(script) {
			var at *statement.Error
			count++
			if count > len(script) || (parsed == nil) != errors.As(err, &at) ||
				at != nil && (at.Line < 1 || at.Line > 1+strings.Count(script, "\n")) {
				t.Fatalf("statement %d is %v, with the error %v", count, parsed, err)
			}
		}
	})
}

func FuzzNamesAndSchemas(f *testing.F) {
	f.Add("word:string, Count : BIGINT")
	f.Add("a:array<struct<x:decimal(9,2),y:map<string,timestamp>>>")
	f.Add("p.t|a=1/b=%2F|label")
	f.Fuzz(func(t *testing.T, text string) {
		if schema, err := record.Parse(text); err == nil {
			Equal(t, record.MustParse(schema.String()).Columns(), schema.Columns())
		}
		if spec, err := table.ParseSpec(text); err == nil {
			Equal(t, lo.Must(table.ParseSpec("p."+spec.Table+"|"+spec.Partition.String()+"|"+spec.Label)), spec)
		}
		value := task.PartitionValue{Column: "k" + text, Value: text}
		Equal(t, dataset.PartitionOf(dataset.HiveName(value)), []task.PartitionValue{value})
		name := dataset.PlainName(value)
		Equal(t, filepath.IsLocal(name) && filepath.Base(name) == name && !dataset.IsHidden(name), true)
	})
}

// Whatever the stored files hold, reading them ends, and recovery changes nothing outside its output.
func FuzzJournalsAndCatalogs(f *testing.F) {
	f.Add([]byte(
		`{"version":1,"record":"Y29tbWl0dGVkLmpzb24=","retire":[{"from":"YQ==","to":"Yg=="}],"install":[{"from":"Li4vYQ==","to":"Yg=="}]}`))
	f.Add([]byte(`{"version":1,"intents":["aW50ZW50Lmpzb24="],"state":"pending"}`))
	f.Add([]byte("mr2 catalog 1 2e1472b57af294d1\n{}"))
	dir := Folder(f, map[string]string{"outside": "kept"})
	out := filepath.Join(dir, "out")
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, name := range []string{"intent.json", "committed.json"} {
			work := filepath.Join(out, commit.ControlName, "20240131T000000-aaaaaaaaaa")
			OK(t, errors.Join(os.RemoveAll(out), os.MkdirAll(work, 0o777), os.MkdirAll(out+"/_catalog/tables", 0o777)))
			OK(t, errors.Join(os.WriteFile(out+"/b", nil, 0o666), os.WriteFile(filepath.Join(work, name), data, 0o666),
				os.WriteFile(out+"/_catalog/tables/t", data, 0o666)))
			_, _ = site{fs: &HookFS{}}.warehouseAt(out).Describe(t.Context(), "t")
			Equal(t, []any{len(lo.Must(os.ReadDir(dir))), string(lo.Must(os.ReadFile(dir + "/outside")))}, []any{2, "kept"})
		}
	})
}
