package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

const (
	exportedCSV = "Order " +
		"ID;zip;price;ratio;day;at;paid;note\r\n1;01234;19.90;0.5;2024-01-31;2024-01-31T10:00:00Z;true;a\r\n" +
		"2;98765;5.00;1.25;;2024-02-01T10:00:00.5+01:00;false;\r\n"
	exportedJSON = `[{"id":1,"user":{"name":"a","tags":["x"]},"any":1},` + "\n" +
		`{"id":2,"user":{"name":null,"tags":[]},"any":"b","late":[1.5]}]`
)

func TestSchemaPrintsAStructThatReadsTheFile(t *testing.T) {
	t.Chdir(Folder(t, map[string]string{"a.csv": exportedCSV, "a.json": exportedJSON}))
	for path, want := range map[string]string{
		"a.csv": `OrderID int64 'mr2:"Order ID"' Zip string 'mr2:"zip"' Price scalar.Decimal 'mr2:"price,decimal(18,2)"' Ratio ` +
			`float64 'mr2:"ratio"' ` +
			`Day *scalar.Date 'mr2:"day"' At time.Time 'mr2:"at"' Paid bool 'mr2:"paid"' Note *string 'mr2:"note"' }`,
		"a.json": `ID int64 'json:"id"' User struct { Name *string 'json:"name"' Tags []string 'json:"tags"' } 'json:"user"' Any ` +
			`json.RawMessage 'json:"any"' Late []float64 'json:"late"' }`,
	} {
		printed, err := mr2(t, "", "schema", path)
		OK(t, err)
		_, fields, _ := strings.Cut(strings.ReplaceAll(strings.Join(strings.Fields(printed), " "), "`", "'"), "type Row struct { ")
		Equal(t, fields, want)
	}
}

func TestConvertGoesThroughEveryFormat(t *testing.T) {
	t.Chdir(Folder(t, map[string]string{
		"a.csv": exportedCSV, "a.json": exportedJSON, "de.csv": "Report\nday;sum\n31.01.2024;1.234,50\n", "by/year=2024/a.tsv": "n\n1\n",
		"by/year=2025/a.tsv": "n\tm\n2\t3\n",
	}))
	for _, c := range [][2]string{
		{
			"a.csv 1.parquet; 1.parquet 1.jsonl.gz; 1.jsonl.gz 1.tsv; 1.tsv",
			"Order " +
				"ID,zip,price,ratio,day,at,paid,note\n1,01234,19.90,0.5,2024-01-31,2024-01-31T10:00:00Z,true,a\n" +
				"2,98765,5.00,1.25,,2024-02-01T09:00:00.5Z,false,\n",
		},
		{
			"a.json 2.parquet; 2.parquet",
			`id,user,any,late` + "\n" + `1,"{""name"":""a"",""tags"":[""x""]}",1,` + "\n" +
				`2,"{""name"":null,""tags"":[]}","""b""",[1.5]` + "\n",
		},
		{"--skip-lines 1 --time-layout 02.01.2006 --number-layout 1.234,5 de.csv", "day,sum\n2024-01-31,1234.50\n"},
		{"by", "n,m,year\n1,,2024\nn,m,year\n2,3,2025\n"},
	} {
		for arguments := range strings.SplitSeq(c[0]+" out.csv --overwrite", ";") {
			_, err := mr2(t, "", strings.Fields("convert "+arguments)...)
			OK(t, err)
		}
		parts := Tree(t, "out.csv")
		Equal(t, parts["part-00000.csv"]+parts["part-00001.csv"], c[1])
	}
	for arguments, want := range map[string]string{
		"a.csv out":        "--to",
		"a.csv out.csv":    "--overwrite",
		"de.csv x.csv":     "--skip-lines",
		"absent.csv x.csv": "absent.csv",
	} {
		_, err := mr2(t, "", strings.Fields("convert "+arguments)...)
		Fails(t, err, want)
	}
}

func TestConvertTakesWhatPartnersSend(t *testing.T) {
	read := func(path string) string { return string(lo.Must(os.ReadFile("../../" + path))) }
	t.Chdir(Folder(t, map[string]string{
		"a.xlsx": read("excel/testdata/sales.xlsx"), "a.avro": read("avro/testdata/new.avro"),
		"twice.csv": "id,n,grade,n\n1,2,a,3\n", "bare.csv": "1,Ann,1\n", "total.csv": "a,b\nx,1\n-- end --\n",
	}))
	for _, c := range [][2]string{
		{"a.xlsx", "--sheet"},
		{"--sheet Sales a.xlsx", "--skip-lines"},
		{"--sheet Sales --skip-lines 2 a.xlsx", "--null"},
		{"--from csv a.xlsx", "--from xlsx"},
		{"bare.csv", "--no-header"},
		{"total.csv", "--footer"},
	} {
		_, err := mr2(t, "", strings.Fields("schema "+c[0])...)
		Fails(t, err, c[1])
	}
	const sales = "--sheet Sales --skip-lines 2 --null #N/A --footer Total a.xlsx"
	for arguments, want := range map[string]string{
		sales: `excel.ReadSheet[Row]("a.xlsx", "Sales", files.Header()`, "a.avro": `mr2:"amount,decimal(9,2)"`, "twice.csv": `mr2:"n_2"`,
	} {
		printed, err := mr2(t, "", strings.Fields("schema "+arguments)...)
		OK(t, err)
		Fails(t, errors.New(printed), want)
	}
	for _, arguments := range []string{sales + " b.avro", "b.avro out.csv"} {
		_, err := mr2(t, "", strings.Fields("convert "+arguments)...)
		OK(t, err)
	}
	Equal(t, Tree(t, "out.csv")["part-00000.csv"], "SKU,Day,Amount\n007,2024-01-31,19.99\n1234,2024-02-29,5\nx,2024-03-01,\n")
}
