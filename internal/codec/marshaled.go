package codec

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"

	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/schema"
)

// The codec has no errors of its own, so a marshaler's is a panic, which fails the task.

func marshal(t *schema.Type, r schema.Ref) []byte {
	if t.IsAny() {
		checkDynamic(*schema.At[any](r), 0)
	}
	text, err := t.AppendOwn(nil, r)
	if err != nil {
		panic(err)
	}
	return text
}

// maxDynamicDepth is encoding/json's.
const maxDynamicDepth = 10_000

// checkDynamic refuses what would come back from JSON as another type.
func checkDynamic(value any, depth int) {
	if depth > maxDynamicDepth {
		panic(fmt.Errorf("a value is nested deeper than the limit of %d", maxDynamicDepth))
	}
	switch value := value.(type) {
	case nil, bool, float64, string, json.Number:
	case []any:
		for _, element := range value {
			checkDynamic(element, depth+1)
		}
	case map[string]any:
		for _, member := range value {
			checkDynamic(member, depth+1)
		}
	default:
		panic(fmt.Errorf("an any can be shuffled only while it holds what JSON decodes to, such as a float64, and this one holds a %T",
			value))
	}
}

func unmarshal(text []byte, t *schema.Type, r schema.Ref, arena *schema.Arena) {
	if err := t.ParseOwn(text, r, arena); err != nil {
		panic(fmt.Errorf("%s does not read what it has marshaled: %w", t, err))
	}
}

func appendKeyMarshaled(dst []byte, t *schema.Type, r schema.Ref) []byte {
	switch {
	case t.IsBigInt():
		return appendKeyBigDecimal(dst, decimal.NewFromBigInt(schema.At[big.Int](r), 0))
	case t.IsAddress():
		address := schema.At[netip.Addr](r)
		ordered, _ := address.AppendBinary(append(make([]byte, 0, 32), byte(address.BitLen()))) // It cannot fail.
		return appendKeyString(dst, ordered)
	}
	return appendKeyString(dst, marshal(t, r))
}

func readKeyMarshaled(src []byte, t *schema.Type, r schema.Ref, arena *schema.Arena) int {
	if t.IsBigInt() {
		d, n := readKeyBigDecimal(src, arena)
		*schema.At[big.Int](r) = *d.BigInt()
		return n
	}
	text, n := readKeyString(src, arena)
	if t.IsAddress() {
		_ = schema.At[netip.Addr](r).UnmarshalBinary(text[1:]) // It is what AppendBinary wrote.
	} else {
		unmarshal(text, t, r, arena)
	}
	return n
}
