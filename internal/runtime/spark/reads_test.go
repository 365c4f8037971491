//go:build unix

package spark_test

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

// sparkReads is a program that prints the types and rows of each folder that it is given.
const sparkReads = `
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
for folder in sys.argv[1:]:
    rows = spark.read.parquet(folder)
    print("read", rows.schema.simpleString(), *sorted(rows.toJSON().collect()))
`

func TestSparkReadsOurParquetAndTables(t *testing.T) {
	onSpark(t, "")
	type row struct {
		Small  int8
		Wide   uint64
		Ratio  float32
		Price  scalar.Decimal `mr2:",decimal(15,2)"`
		Exact  scalar.Decimal
		Day    scalar.Date
		At     time.Time
		Wall   time.Time `mr2:",local"`
		Name   sql.NullString
		Bytes  []byte
		Nested struct{ Tags []string }
		Counts map[string]int32
		Key    string `mr2:"_key"`
	}
	at, price := time.Date(2024, 1, 31, 10, 0, 0, 0, time.UTC), scalar.NewDecimal(-150, 2)
	full := row{
		-1, 1 << 63, 0.5, price, price, scalar.DateOf(at), at, at, sql.NullString{String: "é", Valid: true}, []byte{255},
		struct{ Tags []string }{[]string{"a"}}, map[string]int32{"a": 1}, "",
	}
	dir, warehouse := t.TempDir(), t.TempDir()
	Script(t, lo.Must(table.Open(warehouse)), "create table sales (n bigint) partitioned by (day string);"+Upload(t,
		"sales/day=a -acp true", "1")+Upload(t, "sales/day=a -ow true", "2"))
	rows := pipeline.AddMapper(pipeline.From(pipeline.Slice([]row{full})), stage.NewValuesMapper)
	lo.Must(job.Run(t.Context(), rows.To(files.WriteParquet(dir, files.SplitBy("_key", "Small"), files.HiveLayout(), files.EmptyAsNull()))))
	many := t.TempDir()
	type counted struct{ Rising, Repeated int64 }
	numbers := pipeline.Slice(lo.Times(50_000, func(i int) counted { return counted{int64(i), int64(i%3) << 40} }))
	lo.Must(job.Run(t.Context(), pipeline.AddMapper(pipeline.From(numbers), stage.NewValuesMapper).To(files.WriteParquet(many))))
	printed, err := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("SPARK_HOME"), "bin", "spark-submit"),
		File(t, "reads.py", sparkReads), dir, filepath.Join(warehouse, "sales"), many).CombinedOutput()
	lines := lo.Filter(strings.Split(string(printed), "\n"), func(line string, _ int) bool { return strings.HasPrefix(line, "read ") })
	if err != nil || len(lines) != 3 {
		t.Fatalf("%v: %s", err, printed)
	}
	Equal(t, lines[:2], []string{
		`read ` +
			`struct<Wide:decimal(20,0),Ratio:float,Price:decimal(15,2),Exact:decimal(38,18),Day:date,` +
			`At:timestamp,Wall:timestamp_ntz,Name:string,Bytes:binary,` +
			`Nested:struct<Tags:array<string>>,Counts:map<string,int>,_key:void,Small:int> ` +
			`{"Wide":9223372036854775808,"Ratio":0.5,"Price":-1.50,"Exact":-1.500000000000000000,` +
			`"Day":"2024-01-31","At":"2024-01-31T10:00:00.000Z","Wall":"2024-01-31T10:00:00.000",` +
			`"Name":"é","Bytes":"/w==","Nested":{"Tags":["a"]},"Counts":{"a":1},"Small":-1}`,
		`read struct<n:bigint,day:string> {"n":2,"day":"a"}`,
	})
	Equal(t, []any{
		strings.Count(lines[2], "{"), strings.Contains(lines[2], `{"Rising":49999,"Repeated":1099511627776}`),
	}, []any{50_000, true})
}
