package lake_test

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"testing"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

func (l lake) alterSchema(change func(*table.UpdateSchema)) {
	l.t.Helper()
	l.alter(func(tx *table.Transaction) error {
		update := tx.UpdateSchema(true, false)
		change(update)
		return update.Commit()
	})
}

func TestAFilterSeesTheZeroThatNullIsReadAs(t *testing.T) {
	t.Parallel()
	type stored struct{ N *int }
	type optional struct {
		N int `mr2:",optional"`
	}
	for _, partitions := range [][]string{nil, {"N"}} {
		l := newLake(t)
		for _, rows := range [][]stored{{{}}, {{}, {new(7)}}} {
			OK(t, l.run(from(rows...).To(l.sink(iceberg.Create(partitions...)))))
		}
		for _, where := range []iceberg.Option{iceberg.Where("N", "<", 5), iceberg.Where("N", "=", 0), iceberg.Where("N", "!=", 7)} {
			Equal(t, read[optional](l, where), []optional{{0}, {0}})
		}
	}
}

func TestAPromotedColumnIsFiltered(t *testing.T) {
	t.Parallel()
	type narrow struct{ N int32 }
	type wide struct{ N int64 }
	for _, partitions := range [][]string{nil, {"N"}} {
		l := newLake(t)
		OK(t, l.run(from(narrow{1}, narrow{7}).To(l.sink(iceberg.Create(partitions...)))))
		l.alterSchema(func(u *table.UpdateSchema) {
			u.UpdateColumn([]string{"N"}, table.ColumnUpdate{
				FieldType: spec.Optional[spec.Type]{Val: spec.PrimitiveTypes.Int64, Valid: true},
			})
		})
		OK(t, l.run(from(wide{1 << 40}).To(l.sink())))
		Equal(t, read[wide](l, iceberg.Where("N", ">", 5)), []wide{{7}, {1 << 40}})
		OK(t, l.run(from(wide{2}).To(l.sink(iceberg.Replace()))))
		Equal(t, read[wide](l), []wide{{2}})
	}
}

func TestAStructWhoseWantedFieldsAreAllNewerThanAFile(t *testing.T) {
	t.Parallel()
	type old struct{ Tags []string }
	type added struct{ Y *int }
	type row[T any] struct {
		In   *T
		List []T
	}
	l, tags := newLake(t), old{[]string{"a", "b"}}
	OK(t, l.run(from(row[old]{&tags, []old{tags, {}, tags}}, row[old]{}, row[old]{In: &old{}}).To(l.sink(iceberg.Create()))))
	l.alterSchema(func(u *table.UpdateSchema) {
		u.AddColumn([]string{"In", "Y"}, spec.PrimitiveTypes.Int64, "", false, nil)
		u.AddColumn([]string{"List", "element", "Y"}, spec.PrimitiveTypes.Int64, "", false, nil)
	})
	Equal(t, read[row[added]](l), []row[added]{{&added{}, make([]added, 3)}, {}, {In: &added{}}})
}

func TestAnOlderFileHasItsColumnsDefaults(t *testing.T) {
	t.Parallel()
	type before struct{ In *struct{ X int } }
	type inner struct{ Word string }
	type after struct {
		In  *inner
		N   int64
		Day scalar.Date
	}
	l := newLake(t)
	OK(t, l.run(from(before{&struct{ X int }{1}}, before{}).To(l.sink(iceberg.Create()))))
	l.alter(func(tx *table.Transaction) error { return tx.UpgradeFormatVersion(3) })
	l.alterSchema(func(u *table.UpdateSchema) {
		u.AddColumn([]string{"In", "Word"}, spec.PrimitiveTypes.String, "", false, spec.StringLiteral("w"))
		u.AddColumn([]string{"N"}, spec.PrimitiveTypes.Int64, "", true, spec.Int64Literal(1<<40))
		u.AddColumn([]string{"Day"}, spec.PrimitiveTypes.Date, "", false, spec.DateLiteral(20000))
		u.AddColumn([]string{"Huge"}, spec.PrimitiveTypes.Int64, "", false, spec.Int64Literal(1<<60+1))
	})
	Equal(t, read[after](l, iceberg.Where("N", ">", 0)), []after{{&inner{"w"}, 1 << 40, 20000}, {nil, 1 << 40, 20000}})
	Fails(t, l.run(pipeline.From(iceberg.Read[struct{ Huge *int64 }](l, "default.t")).To(pipeline.Discard())), "Huge", "default")
}

func TestAFileFromHiveHasItsPartitionsValues(t *testing.T) {
	t.Parallel()
	type row struct {
		N    int64
		City string
		Day  scalar.Date
	}
	l, dir := newLake(t), t.TempDir()
	OK(t, l.run(from[row]().To(l.sink(iceberg.Create("City", "Day")))))
	OK(t, l.run(from(struct{ N int64 }{1}).To(files.WriteParquet(dir))))
	path := lo.Must(filepath.Glob(dir + "/*.parquet"))[0]
	file := lo.Must(spec.NewDataFileBuilder(l.table().Spec(), spec.EntryContentData, path, spec.ParquetFile,
		map[int]any{1000: "Oslo", 1001: spec.Date(20000)}, nil, nil, 1, lo.Must(os.Stat(path)).Size())).Build()
	l.alter(func(tx *table.Transaction) error { return tx.AddDataFiles(t.Context(), []spec.DataFile{file}, nil) })
	Equal(t, read[row](l, iceberg.Where("City", "=", "Oslo")), []row{{1, "Oslo", 20000}})
}

func TestWeAndPyIcebergFollowEachOthersPathsInSilence(t *testing.T) {
	type row struct{ City string }
	l := lake{t: t, dir: filepath.Join(t.TempDir(), "my läke")}
	OK(t, os.Mkdir(l.dir, 0o777))
	l.python(`
import pyarrow
rows = pyarrow.table({"city": ["São Paulo", "a/b"]})
lake.create_namespace("default")
t = lake.create_table("default.t", rows.schema)
t.update_spec().add_identity("city").commit()
t.append(rows)`)
	var printed bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&printed)
	l.Catalog = lo.Must(sqlitecatalog.Open("lake", l.dir+"/catalog.db", l.dir))
	Equal(t, printed.String(), "")
	for _, city := range []string{"São Paulo", "a/b"} {
		Equal(t, read[row](l, iceberg.Where("city", "=", city)), []row{{city}})
	}
	for _, name := range []string{"default.t", "default.our table", "default.our table"} {
		OK(t, l.run(from(row{"a/b"}).To(iceberg.Write(l, name, iceberg.Create("City"), iceberg.ReplacePartitions()))))
	}
	Equal(t, l.python(`print([lake.load_table(n).scan().to_arrow().num_rows for n in ["default.t", "default.our table"]])`), "[2, 1]\n")
	Equal(t, len(lo.Must(os.ReadDir(filepath.Dir(l.dir)))), 1)
}
