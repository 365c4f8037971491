package aggregate

import (
	"fmt"

	"github.com/mr2/mr2/internal/schema"
)

// Count returns the rule that counts rows.
func Count(t *schema.Type) (Rule, error) {
	finish := func(_ schema.Ref, rows int64, result schema.Ref) error {
		*schema.At[int64](result) = rows
		return nil
	}
	return Rule{Finish: finish}, CheckCount(t)
}

// CheckCount returns an error unless t can hold any count.
func CheckCount(t *schema.Type) error {
	if t.Fast != schema.FastInt64 {
		return fmt.Errorf("a count needs an int64, not %s", t)
	}
	return nil
}
