package json_test

import (
	stdjson "encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/testing/typegen"
)

func TestMain(m *testing.M) { Main(m, "400") }

func decode(input string, value any) error {
	v := reflect.ValueOf(value).Elem()
	return json.NewDecoder(new(text.Style), new(schema.Arena)).Decode([]byte(input), lo.Must(schema.Compile(v.Type())), typegen.Ref(v))
}

func TestRandomTypesAgreeWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		row := typegen.Options{Standard: true}.Struct(t, 3)
		compiled, decoder, got := lo.Must(schema.Compile(row)), json.NewDecoder(new(text.Style), new(schema.Arena)), reflect.New(row).Elem()
		for range 3 { // One decoder and one row serve them all, as in a task.
			value, want := typegen.Value(t, row), reflect.New(row)
			theirs := lo.Must(stdjson.MarshalIndent(value.Interface(), "", rapid.SampledFrom([]string{"", " "}).Draw(t, "indent")))
			ours, err := json.Append(new(text.Style), nil, compiled, typegen.Ref(value))
			OK(t, err)
			back := reflect.New(row)
			if stdjson.Unmarshal(theirs, want.Interface()) != nil {
				t.Skip("encoding/json cannot read a number with marshalers and the option string")
			}
			OK(t, errors.Join(stdjson.Unmarshal(ours, back.Interface()), decoder.Decode(theirs, compiled, typegen.Ref(got))))
			Equal(t, got.Interface(), want.Elem().Interface(), typegen.Comparing())
			Equal(t, string(lo.Must(stdjson.Marshal(back.Interface()))), string(lo.Must(stdjson.Marshal(want.Interface()))))
			Equal(t, len(regexp.MustCompile(`"\w+":`).FindAll(ours, -1)), len(regexp.MustCompile(`"\w+":`).FindAll(theirs, -1)))
		}
	})
}

func TestOnlyValidJSONIsTaken(t *testing.T) {
	pieces := strings.Fields(`{ } [ ] , : "A" "B": "\u00e9\n" "\x" " 1 -0 01 1. 1e5 - true nul null {"B":[1,2]} {"A":"x",`)
	rapid.Check(t, func(t *rapid.T) {
		input := `{"C":` + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 4).Draw(t, "pieces"), "") + "}"
		var row struct{ Z *int }
		Equal(t, decode(input, &row) == nil, stdjson.Valid([]byte(input)))
	})
}

func TestTheQuickWaysReadMembersAsEncodingJSONDoes(t *testing.T) {
	type row struct {
		Number              int64
		Text, AVeryLongName string
	}
	spelled := func(pieces string) *rapid.Generator[string] {
		some := rapid.SliceOfN(rapid.SampledFrom(strings.Fields(pieces)), 1, 4)
		return rapid.Map(some, func(s []string) string { return strings.Join(s, "") })
	}
	numbers, texts := spelled(`0 7 12 345 9999 - : /`), spelled(`a é long-and-plain \" \\ \/ \n \u0041 \ " \q`)
	compiled, decoder := lo.Must(schema.Compile(reflect.TypeFor[row]())), json.NewDecoder(new(text.Style), new(schema.Arena))
	rapid.Check(t, func(t *rapid.T) {
		members := []string{`"Number":` + numbers.Draw(t, "number"), `"Text":"` + texts.Draw(t, "text") + `"`, `"AVeryLongName":""`}
		input := []byte("{" + strings.Join(rapid.Permutation(members).Draw(t, "order"), ",") + "}")
		var got, want row
		err := decoder.Decode(input, compiled, schema.RefOf(&got))
		Equal(t, err == nil, stdjson.Unmarshal(input, &want) == nil)
		Equal(t, err != nil || got == want, true)
	})
}

type checked struct{ Age int }

func (c *checked) UnmarshalJSON(input []byte) error {
	if err := stdjson.Unmarshal(input, (*struct{ Age int })(c)); err != nil || c.Age >= 0 {
		return err
	}
	return errors.New("too young")
}

func TestErrorsHaveAPathAndATypesRefusalStands(t *testing.T) {
	var row struct {
		Users []struct {
			ID int8 `json:"user_id"`
		} `json:",omitempty"`
		Owner *checked
		Extra any
	}
	Fails(t, decode(`{"Users":[{"user_id":1},{"user_id":300}]}`, &row), `"Users[1].user_id"`, "300")
	Fails(t, decode(`{"Users":[{}]}`, &row), "missing", "omitempty")
	Fails(t, decode(`{"Owner":{"Age":-1}}`, &row), "too young")
	OK(t, decode(`{"Users":[{"user_id":1,"id":"other"}],"Extra":[0.1,9007199254740993,1e3]}`, &row))
	Equal(t, row.Extra, any([]any{0.1, stdjson.Number("9007199254740993"), 1000.0}))
}
