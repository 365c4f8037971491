package aggregate

import (
	"bytes"
	"fmt"
	"iter"
	"math/big"
	"strconv"

	"github.com/mr2/mr2/internal/schema"
)

// DistinctCount returns the rule that counts distinct inputs.
func DistinctCount(t *schema.Type) (Rule, error) { return Rule{CountsDistinct: true}, CheckCount(t) }

// Quantile returns the rule that keeps the least input that at least q of them do not exceed.
func Quantile(q float64) (Rule, error) {
	share, _ := new(big.Rat).SetString(strconv.FormatFloat(q, 'e', -1, 64)) // As floats, 0.7 of 10 is more than 7.
	choose := func(total int64, inputs iter.Seq2[[]byte, int64]) []byte {
		needed := new(big.Int).Mul(share.Num(), big.NewInt(-total))
		left := -needed.Div(needed, share.Denom()).Int64() // Div rounds down.
		for input, rows := range inputs {
			left -= rows
			if left <= 0 {
				return bytes.Clone(input)
			}
		}
		return nil
	}
	return Rule{Choose: choose}, CheckQuantile(q)
}

// Commonest returns the rule that keeps the input that most rows have, and of several the least.
func Commonest(*schema.Type) (Rule, error) {
	choose := func(_ int64, inputs iter.Seq2[[]byte, int64]) (commonest []byte) {
		var most int64
		for input, rows := range inputs {
			if rows > most {
				commonest, most = append(commonest[:0], input...), rows
			}
		}
		return commonest
	}
	return Rule{Choose: choose}, nil
}

// CheckQuantile returns an error unless q is one.
func CheckQuantile(q float64) error {
	if !(q >= 0 && q <= 1) {
		return fmt.Errorf("the quantile %v is not between 0 and 1", q)
	}
	return nil
}
