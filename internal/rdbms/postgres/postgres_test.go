package postgres

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestATimeIsReadInAnyZoneThatTheServerSpells(t *testing.T) {
	for _, spelled := range []string{"1900-01-01 00:00:00.5+00", "1899-12-31 19:00:00.5-05", "1900-01-01 05:30:00.5+05:30", "1900-01-01 00:53:28.5+00:53:28"} {
		Equal(t, lo.Must(parseInstant(spelled)), time.Date(1900, 1, 1, 0, 0, 0, 5e8, time.UTC))
	}
	for _, spelled := range []string{"infinity", "-infinity", "0044-03-15 00:00:00+00 BC"} {
		Fails(t, lo.T2(parseInstant(spelled)).B, spelled)
	}
}

func TestARecordHoldsAnyNumeric(t *testing.T) {
	for modifier, want := range map[int32]string{-1: "decimal", 15<<16 | 2 + 4: "decimal(15,2)", 3<<16 | 0x7FE + 4: "decimal(5,0)", 2<<16 | 5 + 4: "decimal(5,5)"} {
		Equal(t, columnType{oid: pgtype.NumericOID, modifier: modifier}.recordType(), want)
	}
}
