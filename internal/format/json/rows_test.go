package json_test

import (
	"testing"

	"github.com/mr2/mr2/internal/format/json"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// cut feeds a Cutter step bytes at a time.
func cut(document string, step int) (rows []string, err error) {
	var c json.Cutter
	start, inRow := 0, false
	for end := 0; ; {
		in, isLast := []byte(document[start:end]), end == len(document)
		var n int
		var isDone bool
		if inRow {
			n, isDone, err = c.Measure(in, isLast)
			if isDone {
				rows = append(rows, string(in[:n]))
				start += n
			}
		} else {
			n, err = c.Skip(in, isLast)
			start += n
			isDone = n < len(in)
		}
		switch {
		case err != nil, isLast && !isDone:
			return rows, err
		case isDone:
			inRow = !inRow
		default:
			end = min(len(document), end+step)
		}
	}
}

func TestRowsAreFoundWhereverTheInputIsCut(t *testing.T) {
	const document = "[ {\"a\": \"}\\\"]\"},\n{\"b\": [1, {}]}, {oops} ]\n{\n} [] 7"
	for step := 1; step <= len(document); step++ {
		rows, err := cut(document, step)
		OK(t, err)
		Equal(t, rows, []string{`{"a": "}\"]"}`, `{"b": [1, {}]}`, "{oops}", "{\n}", "7"})
	}
}

func TestBrokenFramingIsAnError(t *testing.T) {
	for document, want := range map[string]string{
		"[{}":     "inside a JSON array",
		`[{"a`:    "inside a JSON value",
		"[{} {}]": "between rows",
		"[{},]":   "between rows",
	} {
		_, err := cut(document, 2)
		Fails(t, err, want)
	}
}

func TestFramingIsToldFromTheStart(t *testing.T) {
	for start, want := range map[string]json.Framing{
		" [{}": json.Freeform, "{\"a\":\n1}": json.Freeform, "{}\n{": json.Lines, "{a\n{}": json.Lines, `{"a":`: json.Unknown,
		" {": json.Unknown,
	} {
		Equal(t, []any{start, json.FramingOf([]byte(start), []byte("\n"), false, false)}, []any{start, want})
	}
}
