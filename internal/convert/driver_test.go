package convert_test

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/scalar"
)

func fromDriver[T any](value any) (got T, err error) {
	arena := new(schema.Arena)
	_, err = convert.FromDriver(json.NewDecoder(new(text.Style), arena), arena, value, lo.Must(schema.Compile(reflect.TypeFor[T]())),
		schema.RefOf(&got))
	return got, err
}

func comesBack[T any](t *testing.T, value T) {
	t.Helper()
	sent, err := convert.ToDriver(lo.Must(schema.Compile(reflect.TypeFor[T]())), schema.RefOf(&value))
	OK(t, err)
	got, err := fromDriver[T](sent)
	OK(t, err)
	Equal(t, fmt.Sprint(got), fmt.Sprint(value))
}

func TestValuesComeBackThroughADriversTypes(t *testing.T) {
	comesBack(t, true)
	comesBack(t, int8(-7))
	comesBack(t, uint64(math.MaxUint64))
	comesBack(t, 2.5)
	comesBack(t, "é")
	comesBack(t, []byte{0, 255})
	comesBack(t, (*int)(nil))
	comesBack(t, scalar.NewDecimal(150, 2))
	comesBack(t, time.Unix(1, 5).UTC())
	comesBack(t, map[string][]int{"a": {1}})
}

func TestADriversValueThatDoesNotFitIsRefused(t *testing.T) {
	Fails(t, lo.T2(fromDriver[int8](int64(200))).B, "200")
	Fails(t, lo.T2(fromDriver[int](1.5)).B, "1.5")
	Fails(t, lo.T2(fromDriver[int](nil)).B, "NULL")
}
