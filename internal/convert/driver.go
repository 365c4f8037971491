package convert

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// FromDriver stores a value of package database/sql, and returns about its size. Where the types
// differ it goes by way of text, which refuses what would not be exact.
func FromDriver(values *json.Decoder, arena *schema.Arena, value any, t *schema.Type, r schema.Ref) (size int, err error) {
	const word = 8
	var spelled []byte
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
		spelled = strconv.AppendInt(nil, value, 10)
	case float64:
		if _, r := t.Fill(r, arena); plain.Kind == schema.Float {
			plain.SetFloat(r, value)
			return word, nil
		}
		spelled = fmt.Append(nil, value)
	case time.Time:
		if _, r := t.Fill(r, arena); plain.Kind == schema.Time {
			*r.Time() = value.UTC()
			return word, nil
		}
		spelled = value.AppendFormat(nil, time.RFC3339Nano)
	case string:
		spelled = schema.ViewBytes(value)
	case []byte:
		if spelled = value; plain.Logical == schema.UUID && len(value) == 16 {
			spelled = []byte(uuid.UUID(value).String())
		}
	default:
		if kind := reflect.TypeOf(value).Kind(); kind == reflect.Slice || kind == reflect.Map {
			spelled, err = stdjson.Marshal(value)
		} else {
			spelled = fmt.Append(nil, value)
		}
	}
	return word + len(spelled), cmp.Or(err, values.ParseField(spelled, t, r))
}

// ToDriver returns the value at r for package database/sql. What that has no type for is its text, or JSON.
func ToDriver(t *schema.Type, r schema.Ref) (any, error) {
	if t.IsNull(r) {
		return nil, nil
	}
	switch plain, inner, _ := t.Deref(r); {
	case IsSpelled(plain) || plain.Logical == schema.Date || plain.Logical == schema.TimeOfDay:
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
	spelled, err := json.AppendField(new(text.Style), nil, t, r)
	return string(spelled), err
}
