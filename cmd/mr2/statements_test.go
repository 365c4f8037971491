package main

import (
	"strings"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

// script runs statements in the current folder's warehouse.
func script(t *testing.T, statements string) string {
	t.Helper()
	printed, err := mr2(t, "", "-e", statements)
	OK(t, err)
	return printed
}

func inFolder(t *testing.T, files map[string]string) {
	t.Setenv("MR2_WAREHOUSE", "")
	t.Chdir(Folder(t, files))
}

func TestStatementsComeFromAFlagAFileOrStandardInput(t *testing.T) {
	inFolder(t, map[string]string{
		"a.sql": "\ufeff-- it's a comment;\r\nCREATE TABLE IF NOT EXISTS p.`Sales` (\r\n id BIGINT COMMENT 'a; " +
			"b')\r\nPARTITIONED BY (Day STRING, h bigint);",
	})
	for range 2 {
		_, err := mr2(t, "", "-f", "a.sql")
		OK(t, err)
	}
	printed, err := mr2(t,
		"alter table sales add partition (day='it\\'s', h=07) partition (h=1, day=b);; show tables; show partitions SALES")
	OK(t, err)
	Equal(t, printed, "sales\nday=b/h=1\nday=it's/h=07\n")
	Equal(t, script(t, "alter table sales drop if exists partition (day='b'), partition (day='c'); show partitions sales"),
		"day=it's/h=07\n")
	Equal(t, strings.Fields(script(t, "desc sales")),
		strings.Fields("Table: sales Rows: 0 Size: 0 B Columns: id bigint a; b Partition columns: day string h bigint"))
	Equal(t, script(t, "set a=1; setproject b=2; set; setproject; drop table if exists none; drop table sales; show tables"),
		"a=1\nb=2\nb=2\n")
}

func TestImportTakesAProjectsFolder(t *testing.T) {
	inFolder(t, map[string]string{"p/old/__schema__": "table=old\ncolumns=n:BIGINT", "p/old/R_000000": "7\n"})
	_, err := mr2(t, "", "import", "p")
	OK(t, err)
	Equal(t, script(t, "read old"), "7\n")
}
