//go:build cgo

package main

import (
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/sqltext"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestEachRecipeIsAsPrintedAndGivesDuckDBsRows(t *testing.T) {
	read := func(path string) string { return string(lo.Must(os.ReadFile(path))) }
	page := read("../../docs/cookbook.md")
	code := strings.Join(strings.Fields(read("rows.go")+read("recipes.go")+read("../workbooks/main.go")), " ")
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1) {
		Equal(t, []any{block[1], strings.Contains(code, strings.Join(strings.Fields(block[1]), " "))}, []any{block[1], true})
	}

	db, in, dir := lo.Must(sql.Open("duckdb", "")), generate(), t.TempDir()
	defer func() { OK(t, db.Close()) }()
	lo.Must(job.Run(t.Context(), pipeline.Together(op.Values(in.orders).To(files.WriteParquet(dir+"/orders")),
		op.Values(in.customers).To(files.WriteParquet(dir+"/customers")), op.Values(in.changes).To(files.WriteParquet(dir+"/changes")),
		in.discounts.To(files.WriteParquet(dir+"/discounts")))))
	scan := func(dir string) string { return "FROM read_parquet(" + sqltext.Literal(dir+"/*.parquet") + ")" }
	for _, name := range []string{"orders", "customers", "changes", "discounts"} {
		lo.Must(db.ExecContext(t.Context(), "CREATE TABLE "+name+" AS "+scan(dir+"/"+name)))
	}
	sections := regexp.MustCompile("(?s)## ([^\n]+)\n\n.*?```go.*?```sql\n(.*?)```").FindAllStringSubmatch(page, -1)
	Equal(t, len(sections), len(in.recipes(pipeline.Discard(), pipeline.Discard())))
	for _, section := range sections {
		out := t.TempDir()
		_, err := job.Run(t.Context(), in.recipes(files.WriteParquet(out), pipeline.Discard())[section[1]]())
		OK(t, err)
		var rows, differing int
		OK(t, db.QueryRowContext(t.Context(), fmt.Sprintf(`WITH ours AS (%s), theirs AS (%s)
			SELECT (SELECT count(*) FROM ours), count(*) FROM ((FROM ours EXCEPT ALL FROM theirs) UNION ALL
			(FROM theirs EXCEPT ALL FROM ours))`,
			scan(out), section[2])).Scan(&rows, &differing))
		Equal(t, []any{section[1], rows > 0, differing}, []any{section[1], true, 0})
	}
}
