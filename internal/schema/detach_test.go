package schema_test

import (
	"math/big"
	"net/netip"
	"reflect"
	"testing"

	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestDetachingCopiesOurOwnPartsAndNoLibrarysPointers(t *testing.T) {
	type value struct {
		own     *int
		Address netip.Addr
		Big     big.Int
	}
	original := value{own: new(1), Address: netip.MustParseAddr("10.0.0.1"), Big: *big.NewInt(5)}
	kept := original
	schema.NewDetach(reflect.TypeFor[value]())(schema.RefOf(&kept), new(schema.Arena))
	*original.own = 2
	original.Big.SetInt64(6)
	Equal(t, []any{*kept.own, kept.Address == original.Address, kept.Big.Int64()}, []any{1, true, int64(5)})
}
