package convert

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// GoTimeSuffix ends a time in UTC as Go prints it, which is how a driver of SQLite may have stored one.
const GoTimeSuffix = " +0000 UTC"

// FromDriver stores a value of package database/sql, and returns about its size. Where the types
// differ it goes by way of text, which refuses what would not be exact.
func FromDriver(values *json.Decoder, arena *schema.Arena, value any, t *schema.Type, r schema.Ref) (size int, err error) {
	const word = 8
	var formatted []byte
	plain := t.NonNull()
	switch value := value.(type) {
	case nil:
		if !t.AllowsNull() {
			return word, text.ErrNull
		}
		t.Clear(r)
		return word, nil
	case int64:
		if _, r := t.Fill(r, arena); plain.Kind == schema.Int && plain.Logical != schema.Date && plain.SetInt(r, value) {
			return word, nil
		}
		formatted = strconv.AppendInt(nil, value, 10)
	case float64:
		_, r := t.Fill(r, arena)
		if plain.Kind == schema.Float {
			plain.SetFloat(r, value)
			return word, nil
		}
		formatted = fmt.Append(nil, value)
	case time.Time:
		_, r := t.Fill(r, arena)
		if plain.Kind == schema.Time {
			*r.Time() = value.UTC()
			return word, nil
		}
		formatted = value.AppendFormat(nil, time.RFC3339Nano)
	case string:
		if plain.Kind == schema.Time {
			value = strings.TrimSuffix(value, GoTimeSuffix)
		}
		formatted = schema.ViewBytes(value)
	case []byte:
		formatted = value
		if plain.Logical == schema.UUID && len(value) == 16 {
			formatted = []byte(uuid.UUID(value).String())
		}
	default:
		if kind := reflect.TypeOf(value).Kind(); kind == reflect.Slice || kind == reflect.Map {
			formatted, err = stdjson.Marshal(value)
		} else {
			formatted = fmt.Append(nil, value)
		}
	}
	return word + len(formatted), cmp.Or(err, values.ParseField(formatted, t, r))
}

// ToDriver returns the value at r for package database/sql. What that has no type for is its text, or JSON.
func ToDriver(t *schema.Type, r schema.Ref) (any, error) {
	if t.IsNull(r) {
		return nil, nil
	}
	plain, inner, _ := t.Deref(r)
	switch {
	case IsStoredAsText(plain) || plain.Logical == schema.Date || plain.Logical == schema.TimeOfDay:
	case plain.Kind == schema.Bytes && plain.Logical != schema.JSON:
		return append([]byte{}, *inner.Bytes()...), nil
	case plain.Kind == schema.Bool:
		return *inner.Bool(), nil
	case plain.Kind == schema.Int:
		return plain.Int(inner), nil
	case plain.Kind == schema.Uint && int64(plain.Uint(inner)) >= 0:
		return int64(plain.Uint(inner)), nil
	case plain.Kind == schema.Float:
		return plain.Float(inner), nil
	case plain.Kind == schema.Time:
		return inner.Time().UTC(), nil
	}
	formatted, err := json.AppendField(new(text.Style), nil, t, r)
	return string(formatted), err
}
