package lookup_test

import (
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/lookup"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/scalar"
)

func TestKeysAreEqualAsAJoinsAre(t *testing.T) {
	floats := lookup.New[float64, string]()
	OK(t, errors.Join(floats.Add(math.NaN(), "none"), floats.Add(0, "zero")))
	Equal(t, []string{lo.Must(floats.Get(math.NaN())), lo.Must(floats.Get(math.Copysign(0, -1)))}, []string{"none", "zero"})
	Fails(t, floats.Add(math.NaN(), "again"), "two rows have the key NaN")

	pointers := lookup.New[*int, string]()
	OK(t, errors.Join(pointers.Add(new(1), "one"), pointers.Add(nil, "a"), pointers.Add(nil, "b")))
	Equal(t, []any{lo.Must(pointers.Get(new(1))), lo.T2(pointers.Get(nil)).B}, []any{"one", false})
}

func TestOnlyTypesThatCompareExactlyAreMapKeys(t *testing.T) {
	OK(t, lookup.CheckMapKey(reflect.TypeFor[lo.Tuple2[string, scalar.Date]]()))
	Fails(t, lookup.CheckMapKey(reflect.TypeFor[lo.Tuple2[string, time.Time]]()), "use Join")
}
