package convert_test

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func stored[T any](value T, declared string) string {
	cell, r := lo.Must(schema.Parse("c:" + declared)).Cells[0], schema.RefOf(new(schema.Cell))
	store, err := convert.Value(lo.Must(schema.Compile(reflect.TypeFor[T]())), cell)
	if err == nil {
		err = store(r, schema.RefOf(&value), new(schema.Arena))
	}
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(cell.Value(r))
}

func TestAValueIsStoredExactlyOrRefused(t *testing.T) {
	type point struct {
		X    int8
		Tags []string
	}
	for got, want := range map[string]string{
		stored(uint8(200), "smallint"):            "200",
		stored(200, "tinyint"):                    "200 does not fit a tinyint",
		stored(uint64(math.MaxUint64), "bigint"):  "18446744073709551615 does not fit a bigint",
		stored(-1, "ubigint"):                     "-1 does not fit a ubigint",
		stored(1, "double"):                       "it is double, not int",
		stored((*int)(nil), "int"):                "<nil>",
		stored("éé", "varchar(2)"):                "éé",
		stored("abc", "varchar(2)"):               `"abc" does not fit varchar(2)`,
		stored(uuid.UUID{15: 1}, "uuid"):          "00000000-0000-0000-0000-000000000001",
		stored(time.Unix(86400, 0).UTC(), "date"): "1970-01-02",
		stored(time.Unix(1, 0).UTC(), "date"):     "1970-01-01T00:00:01Z has a time of day, which a date cannot hold",
		stored(map[int]*point{1: {2, []string{"a"}}},
			"map<int,struct<tags:array<string>,y:int,x:bigint>>"): "map[1:map[tags:[a] x:2 y:<nil>]]",
		stored(point{}, "struct<x:int>"): `Tags is not among the columns ["x"]`,
	} {
		Equal(t, got, want)
	}
}
