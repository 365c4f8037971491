package postgres

import (
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/rdbms"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestATimeIsReadInAnyZoneThatTheServerSpells(t *testing.T) {
	for _, input := range []string{
		"1900-01-01 00:00:00.5+00", "1899-12-31 19:00:00.5-05", "1900-01-01 05:30:00.5+05:30", "1900-01-01 00:53:28.5+00:53:28",
	} {
		Equal(t, lo.Must(parseInstant(input)), time.Date(1900, 1, 1, 0, 0, 0, 5e8, time.UTC))
	}
	for _, input := range []string{"infinity", "-infinity", "0044-03-15 00:00:00+00 BC"} {
		Fails(t, lo.T2(parseInstant(input)).B, input)
	}
}

func TestARecordHoldsAnyNumeric(t *testing.T) {
	for modifier, want := range map[int32]string{
		-1:                "decimal",
		15<<16 | 2 + 4:    "decimal(15,2)",
		3<<16 | 0x7FE + 4: "decimal(5,0)",
		2<<16 | 5 + 4:     "decimal(5,5)",
	} {
		Equal(t, columnType{oid: pgtype.NumericOID, modifier: modifier}.recordType(), want)
	}
}

// FuzzCopy checks that any line gives one row or an error.
func FuzzCopy(f *testing.F) {
	type row struct {
		Bytes []byte
		At    *time.Time
		Grid  [][]*int64
		Names []string
	}
	shape, job := lo.Must(schema.NewShape(reflect.TypeFor[row](), nil, "")), NewJob(f, 16<<20)
	columns := lo.Map([]columnType{
		{oid: pgtype.ByteaOID}, {oid: pgtype.TimestamptzOID}, {oid: pgtype.Int8OID, isArray: true},
		{oid: pgtype.TextOID, isArray: true},
	},
		func(t columnType, _ int) rdbms.Column { return rdbms.Column{Detail: t.pack()} })
	f.Add([]byte("\\\\x00ff\t2024-01-31 09:30:00+01\t{{1,NULL},{2,3}}\t{\"a \\\\\" b\",c}\n"))
	f.Add([]byte("\t\\N\t{{\t{\"\n"))
	f.Fuzz(func(t *testing.T, line []byte) {
		sent := 0
		err := InTask(job, pool.Need{}, func(step *task.Step) error {
			step.Next = task.ConsumerFunc(func(_, _ schema.Ref) error {
				sent++
				return nil
			})
			rows := rdbms.NewRows(step, shape)
			rows.Fields = shape.Fields
			return lo.T2(newRowReader(columns, rows).Write(line)).B
		})
		Equal(t, sent, lo.Ternary(err == nil, 1, 0))
	})
}
