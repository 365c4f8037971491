package schema_test

import (
	"database/sql"
	stdjson "encoding/json"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/testing/typegen"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// money has both exported fields and a text of its own.
type money struct {
	Cents    int64
	Currency string
}

func (m money) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d %s", m.Cents, m.Currency), nil
}

func (m *money) UnmarshalText(text []byte) error {
	_, err := fmt.Sscan(string(text), &m.Cents, &m.Currency)
	return err
}

type account struct {
	Who    int64  `json:"user_id"`
	Hidden string `json:"-"`
	Both   string `mr2:"ours" json:"theirs"`
	Rating typegen.Stars
	Shown  typegen.Stars `mr2:",text"`
	ID     uuid.UUID
	Name   sql.NullString
	Owed   money
}

const accountID = "123e4567-e89b-12d3-a456-426614174000"

func someAccounts() []account {
	first := account{7, "", "b", 3, 2, uuid.MustParse(accountID), sql.NullString{String: "a", Valid: true}, money{5, "EUR"}}
	second := first
	second.Name = sql.NullString{}
	return []account{first, second}
}

func TestAServicesOwnTypesAreSpelledAsItWould(t *testing.T) {
	rows := someAccounts()
	Equal(t, OnlyFile(t, Write(t, rows[:1], files.WriteJSON)),
		`{"user_id":7,"ours":"b","Rating":"***","Shown":"**","ID":"`+accountID+`","Name":"a","Owed":"5 EUR"}`+"\n")
	Equal(t, OnlyFile(t, Write(t, rows, files.WriteTSV, files.Header())), "Who\tHidden\tours\tRating\tShown\tID\tName\tOwed\n"+
		"7\t\tb\t3\t**\t"+accountID+"\ta\t5 EUR\n7\t\tb\t3\t**\t"+accountID+"\t\\N\t5 EUR\n")
	Equal(t, Read(t, files.ReadParquet[record.Record](Write(t, rows, files.WriteParquet)))[0].Schema().String(),
		"Who:bigint,Hidden:string,ours:string,Rating:utinyint,Shown:string,ID:uuid,Name:string,Owed:string")
	Equal(t, Read(t, files.ReadCSV[struct {
		Who int64 `json:"user_id"`
	}](File(t, "a.csv", "user_id\n7\n"), files.Header()))[0].Who, 7)
	raw := Read(t, files.ReadJSON[struct{ Body stdjson.RawMessage }](File(t, "a.json", `{"Body":{"a":[1]}}`)))
	Equal(t, string(raw[0].Body), `{"a":[1]}`)
}

func TestFilesThatSpellValuesByTheirPartsStillRead(t *testing.T) {
	type parts struct {
		Who          int64
		Hidden, Ours string
		Rating       uint8
		Shown        string
		ID           [16]byte
		Name         struct {
			String string
			Valid  bool
		}
		Owed struct {
			Cents    int64
			Currency string
		}
	}
	want := someAccounts()
	old := lo.Map(want, func(a account, _ int) parts { return parts{a.Who, "", a.Both, 3, "**", a.ID, a.Name, a.Owed} })
	Equal(t, Read(t, files.ReadJSON[account](Write(t, old, files.WriteJSON))), want)
	Equal(t, Read(t, files.ReadTSV[account](Write(t, old, files.WriteTSV))), want)
	Equal(t, Read(t, files.ReadCSV[account](Write(t, old, files.WriteCSV, files.Header()), files.Header())), want)
	Equal(t, Read(t, files.ReadParquet[account](Write(t, old, files.WriteParquet))), want)
}

type stamp struct{ time.Time }

// envelope marshals a whole row itself.
type envelope struct{ N int }

func (e envelope) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, "{\n\"twice\": %d}", 2*e.N), nil
}

func (e *envelope) UnmarshalJSON(text []byte) error {
	_, err := fmt.Sscanf(string(text), `{"twice":%d}`, &e.N)
	e.N /= 2
	return err
}

func TestEmbeddedTypesAndRowsThatSpellThemselves(t *testing.T) {
	type row struct {
		typegen.Base
		By        string
		uuid.UUID // Its marshalers are not the row's.
		At        stamp
		IP        net.IP
		Extra     map[string]any
	}
	rows := []row{
		{
			typegen.Base{Made: 1, By: "hidden"}, "shown", uuid.MustParse(accountID), stamp{time.Unix(5, 0).UTC()},
			net.IPv4(10, 0, 0, 1), map[string]any{"a": []any{1.5}},
		},
	}
	dir := Write(t, rows, files.WriteCSV, files.Header())
	Equal(t, OnlyFile(t, dir),
		"Made,Base.By,By,UUID,At,IP,Extra\n1,hidden,shown,"+accountID+`,1970-01-01T00:00:05Z,10.0.0.1,"{""a"":[1.5]}"`+"\n")
	Equal(t, Read(t, files.ReadCSV[row](dir, files.Header())), rows)
	Equal(t, Read(t, files.ReadParquet[row](Write(t, rows, files.WriteParquet))), rows)
	dir = Write(t, []envelope{{2}}, files.WriteJSON)
	Equal(t, []any{OnlyFile(t, dir), Read(t, files.ReadJSON[envelope](dir))}, []any{`{"twice":4}` + "\n", []envelope{{2}}})
}

func TestNewTypesAreKeysInTheirOwnOrder(t *testing.T) {
	type key struct {
		Name    sql.NullInt64
		Address netip.Addr
		Count   *big.Int
	}
	of := func(valid bool, address string, count int64) key {
		return key{sql.NullInt64{Int64: lo.Ternary[int64](valid, -1, 0), Valid: valid}, netip.MustParseAddr(address), big.NewInt(count)}
	}
	want := []key{of(false, "::1", 0), of(true, "9.0.0.1", 9), of(true, "9.0.0.1", 10), of(true, "10.0.0.1", 0), of(true, "::1", 0)}
	keys := pipeline.AddMapper(pipeline.From(pipeline.Slice([]int{3, 4, 2, 0, 1})),
		stage.MapFunc(func(c *stage.Context[key, stage.None], _ int64, i int) error { return c.Emit(want[i], stage.None{}) }))
	got, err := job.Collect(t.Context(), keys.SortBy(sortorder.Asc("Name.Int64")).AddReducer(stage.NewIdentityReducer))
	OK(t, err)
	Equal(t, fmt.Sprint(lo.Map(got, func(p pipeline.Pair[key, stage.None], _ int) key { return p.Key })), fmt.Sprint(want))
}

func TestTagsStateTheStoredType(t *testing.T) {
	type row struct {
		Day   time.Time      `mr2:"day,date"`
		Wall  time.Time      `mr2:"wall,local,millis"`
		Opens time.Duration  `mr2:"opens,time"`
		Price scalar.Decimal `mr2:"price, in euros,decimal(5,2)"`
		Seen  []time.Time    `mr2:"seen,nanos"`
	}
	zone := time.FixedZone("", 3600)
	rows := []row{
		{
			time.Date(2024, 1, 31, 0, 0, 0, 0, zone), time.Date(2024, 1, 31, 10, 0, 0, 0, zone), 45296 * time.Second,
			scalar.NewDecimal(15, 1), []time.Time{time.Unix(0, 1)},
		},
	}
	dir := Write(t, rows, files.WriteParquet, files.TimeZone(zone))
	Equal(t, Read(t, files.ReadParquet[row](dir, files.TimeZone(zone))), rows)
	records := Read(t, files.ReadParquet[record.Record](dir))
	const columns = "day:date,wall:timestamp_ntz(3),opens:time(6),`price, in euros`:decimal(5,2),seen:array<timestamp(9)>"
	Equal(t, records[0].Schema().String(), columns)
	Equal(t, OnlyFile(t, Write(t, records, files.WriteCSV)),
		`2024-01-31,2024-01-31T10:00:00,12:34:56,1.50,"[""1970-01-01T00:00:00.000000001Z""]"`+"\n")
	again := Read(t, files.ReadParquet[record.Record](Write(t, records, files.WriteParquet)))
	Equal(t, []any{again, again[0].Schema().String()}, []any{records, columns})
	for want, bad := range map[string]row{
		"time of day, which a date":   {Day: time.Unix(1, 0)},
		"1.505 does not fit DECIMAL":  {Price: scalar.NewDecimal(1505, 3)},
		"1000 does not fit DECIMAL":   {Price: scalar.NewDecimal(1000, 0)},
		"overflowed":                  {Price: scalar.NewDecimal(1, 39)},
		`"seen[0]": 0001-01-01T00:00`: {Seen: []time.Time{{}}},
	} {
		Fails(t, TryWrite(t, []row{bad}, files.WriteParquet(t.TempDir())), want)
	}
	Fails(t, TryWrite(t, []struct {
		N int64 `mr2:",decimal(5,2)"`
	}{{}}, files.WriteTSV(t.TempDir())), "field N: the option decimal needs")
}

func TestNanosecondsAreStoredOrRoundedOnRequest(t *testing.T) {
	rows := []time.Time{time.Unix(1, 1999)}
	Fails(t, TryWrite(t, rows, files.WriteParquet(t.TempDir())), "files.TimeUnit(time.Nanosecond)", "files.RoundTimes")
	Equal(t, Read(t, files.ReadParquet[time.Time](Write(t, rows, files.WriteParquet, files.TimeUnit(time.Nanosecond)))), rows)
	Equal(t, Read(t, files.ReadParquet[time.Time](Write(t, rows, files.WriteParquet, files.RoundTimes()))), []time.Time{time.Unix(1, 2000)})
}

func TestNestedRecordsComeBackFromEveryFormat(t *testing.T) {
	columns := record.MustParse(
		"d:date,b:binary,n:int,u:ubigint,f:float,list:array<struct<a:decimal(4,1),b:array<date>>>,m:map<int,string>,id:uuid,j:json")
	day := scalar.NewDate(2024, 2, 29)
	rows := []record.Record{
		lo.Must(record.Of(columns, day, []byte("\xff"), 1, uint64(1<<63), 0.5, []any{map[string]any{"a": scalar.NewDecimal(15,
			1), "b": []scalar.Date{day}}, nil}, map[int]any{1: nil, 2: ""}, accountID, `[1]`)),
		record.New(columns),
	}
	Equal(t, rows[0].Field("m").Value(), any(map[any]any{int64(1): nil, int64(2): ""}))
	Equal(t, Read(t, files.ReadParquet[record.Record](Write(t, rows, files.WriteParquet))), rows)
	Equal(t, Read(t, files.ReadJSON[record.Record](Write(t, rows, files.WriteJSON), files.Schema(columns.String()))), rows)
	Equal(t, Read(t, files.ReadCSV[record.Record](Write(t, rows, files.WriteCSV), files.Schema(columns.String()))), rows)
	Fails(t, rows[0].Field("list").Set([]any{1}), "cannot hold")
	rows[0].Field("n").SetBigint(1 << 31)
	Fails(t, TryWrite(t, rows, files.WriteParquet(t.TempDir())), "2147483648 does not fit int")
}

func TestColumnsCanHaveTheirJSONNames(t *testing.T) {
	type line struct {
		Count int64 `json:"n"`
	}
	type order struct {
		Day   string `json:"day"`
		ID    int64  `json:"order_id"`
		Own   int64  `json:"other" mr2:"own"`
		Ship  line   `json:"ship_to"`
		Lines []line `json:"lines"`
	}
	dir, want := t.TempDir(), []order{{"a", 1, 2, line{3}, []line{{4}}}}
	rows := op.Values(pipeline.From(pipeline.Slice(want)))
	byDay := []files.Option{files.JSONNames(), files.SplitBy("Day"), files.HiveLayout()}
	lo.Must(job.Run(t.Context(), pipeline.Together(
		rows.To(files.WriteParquet(dir+"/p", byDay...)), rows.To(files.WriteJSON(dir+"/j", byDay...)),
		rows.To(files.WriteCSV(dir+"/c", append(byDay, files.Header())...)),
	)))
	Equal(t, Tree(t, dir+"/c")["day=a/part-00000.csv"], "order_id,own,ship_to.n,lines\n1,2,3,\"[{\"\"n\"\":4}]\"\n")
	Equal(t, Tree(t, dir+"/j")["day=a/part-00000.jsonl"], `{"order_id":1,"own":2,"ship_to":{"n":3},"lines":[{"n":4}]}`+"\n")
	found := lo.Must(job.Collect(t.Context(), pipeline.From(files.ReadParquet[record.Record](dir+"/p/day=a"))))
	Equal(t, found[0].Value.Schema().String(), "order_id:bigint,own:bigint,ship_to:struct<n:bigint>,lines:array<struct<n:bigint>>")
	Equal(t, lo.Must(job.Collect(t.Context(), pipeline.From(files.ReadParquet[order](dir+"/p", files.FolderColumns()))))[0].Value, want[0])
}
