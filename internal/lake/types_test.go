package lake_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/mr2/mr2/iceberg"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

type everything struct {
	Flag  bool           `json:"flag"`
	Small int16          `json:"small"`
	Big   int64          `json:"big"`
	Real  float32        `json:"real"`
	Word  *string        `json:"word"`
	Raw   []byte         `json:"raw"`
	Price scalar.Decimal `json:"price" mr2:",decimal(9,2)"`
	Wide  scalar.Decimal `json:"wide" mr2:",decimal(30,4)"`
	Day   scalar.Date    `json:"day"`
	Clock time.Duration  `json:"clock" mr2:",time"`
	At    time.Time      `json:"at"`
	Wall  time.Time      `json:"wall" mr2:",local"`
	ID    uuid.UUID      `json:"id"`
	Tags  []string       `json:"tags"`
	Sizes map[string]*struct {
		W int32 `json:"w"`
	} `json:"sizes"`
}

func samples() []everything {
	at := time.Date(1969, 12, 31, 22, 30, 0, 1000, time.UTC)
	first := everything{
		true, -3, 1 << 40, 0.5, new("é/ b"), []byte{0, 255}, scalar.NewDecimal(-12345, 2), scalar.NewDecimal(-129, 4), -1, time.Hour,
		at, at, uuid.UUID{15: 1}, []string{"a"}, nil,
	}
	first.Sizes = map[string]*struct {
		W int32 `json:"w"`
	}{"a": {1}, "b": nil}
	return []everything{
		first,
		{
			Price: scalar.NewDecimal(128, 2),
			Wide:  scalar.NewDecimal(1280000, 4),
			At:    at.AddDate(55, 0, 0),
			Wall:  at.AddDate(55, 0, 0),
			Day:   20000,
			Raw:   []byte{1},
		},
	}
}

// python runs a script that has the lake's catalog.
func (l lake) python(script string) string {
	python := os.Getenv("MR2_TEST_PYICEBERG")
	if python == "" {
		l.t.Skip("it needs PyIceberg: run it under .ci/databases")
	}
	command := exec.CommandContext(l.t.Context(), python, "-c", `
import sys
from pyiceberg.catalog.sql import SqlCatalog
lake = SqlCatalog("lake", uri=f"sqlite:///{sys.argv[1]}/catalog.db", warehouse=f"file://{sys.argv[1]}")
`+script, l.dir)
	command.Stderr = os.Stderr
	return string(lo.Must(command.Output()))
}

func TestEachTransformPartitionsPrunesAndIsReplaced(t *testing.T) {
	transforms := strings.Fields("flag small big real word raw price wide day clock at wall id year(at) month(day) day(wall) " +
		"hour(at) bucket(7,id) bucket(7,price) truncate(1,word) truncate(10,big)")
	l, rows := newLake(t), samples()
	for i, transform := range transforms {
		name := fmt.Sprint("default.t", i)
		for _, some := range [][]everything{rows, rows[:1], rows[1:]} {
			OK(t, l.run(from(some...).To(iceberg.Write(l, name, iceberg.Create(transform), iceberg.ReplacePartitions()))))
		}
		var all, chosen []everything
		where := []iceberg.Option{
			iceberg.Where("id", "=", rows[0].ID), iceberg.Where("price", "<", 0), iceberg.Where("wide", "=", "-0.0129"),
			iceberg.Where("at", "<=", rows[0].At),
			iceberg.Where("wall", "=", rows[0].At), iceberg.Where("day", "=", "1969-12-31"),
			iceberg.Where("word", "=", "é/ b"),
			iceberg.Where("big", ">", 5), iceberg.Where("flag", "=", true),
		}
		OK(t, l.run(pipeline.Together(op.Values(pipeline.From(iceberg.Read[everything](l, name))).To(pipeline.Into(&all)),
			op.Values(pipeline.From(iceberg.Read[everything](l, name, where...))).To(pipeline.Into(&chosen)))))
		Equal(t, []any{transform, all, chosen}, []any{transform, rows, rows[:1]})
	}
	t.Run("as PyIceberg sees them", func(t *testing.T) {
		l.t = t
		Equal(t, l.python(fmt.Sprintf(`
where = "price < 0.00 and wide = -0.0129 and at <= '1969-12-31T22:30:00.000001+00:00' " \
    "and day = '1969-12-31' and word = 'é/ b' and big > 5 and small = -3"
for i in range(%d):
    t = lake.load_table(f"default.t{i}")
    print(len(t.scan().to_arrow()), len(t.scan(where).to_arrow()), len(t.scan(where).plan_files()))`, len(transforms))),
			strings.Repeat("2 1 1\n", len(transforms)))
	})
}

func TestPyIcebergReadsWhatWeWriteAndWritesWhatWeRead(t *testing.T) {
	l := newLake(t)
	l.python("")
	OK(t, l.run(from(samples()...).To(iceberg.Write(l, "default.ours", iceberg.Create()))))
	Equal(t, l.python(`
ours = lake.load_table("default.ours")
rows = ours.scan().to_arrow()
print(*map(str, rows.to_pylist()[0].values()), sep="|")
theirs = lake.create_table("default.t", ours.schema())
theirs.append(rows)
theirs.update_schema().rename_column("word", "text").commit()`),
		`True|-3|1099511627776|0.5|é/ b|b'\x00\xff'|-123.45|-0.0129|1969-12-31|01:00:00|1969-12-31 `+
			`22:30:00.000001+00:00|1969-12-31 22:30:00.000001|`+
			"00000000-0000-0000-0000-000000000001|['a']|[('a', {'w': 1}), ('b', None)]\n")
	Equal(t, read[struct{ Text *string }](l), []struct{ Text *string }{{new("é/ b")}, {}})
	l.python(`lake.load_table("default.t").update_schema().rename_column("text", "word").commit()`)
	Equal(t, read[everything](l), samples())
}
