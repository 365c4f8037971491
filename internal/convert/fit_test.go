package convert_test

import (
	"testing"

	"github.com/mr2/mr2/internal/convert"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestAColumnTakesOnlyWhatItKeeps(t *testing.T) {
	for _, c := range []struct {
		check        func(string) error
		fits, misfit string
	}{
		{convert.CheckDate, "2024-01-31T00:00:00Z", "2024-01-31T09:30:00Z"},
		{convert.CheckFloat32, "0.5", "3.141592653589793"},
		{func(n string) error { return convert.CheckDecimal(n, 4, 2) }, "-12.500", "1.005"},
		{func(n string) error { return convert.CheckDecimal(n, 4, 2) }, "99.99", "100"},
		{func(n string) error { return convert.CheckFloat(n, 64) }, "9007199254740992", "9007199254740993"},
		{func(at string) error { return convert.CheckTime(at, 3, true) }, "2024-01-31T09:30:00.123Z", "2024-01-31T09:30:00.1234Z"},
	} {
		OK(t, c.check(c.fits))
		Fails(t, c.check(c.misfit))
	}
}
