package text

import (
	"regexp"
	"strings"

	"github.com/mr2/mr2/internal/schema"
)

const minusSign = "\u2212"

// money matches a number with a currency, in parentheses, or with its minus last.
var money = regexp.MustCompile(`\p{Sc}.*\d|\d.*\p{Sc}|^\(\d[\d.,' ]*\)$|^\d[\d.,' ]*-$|^[A-Z]{3} -?\d[\d.,' ]*$|^-?\d[\d.,' ]* [A-Z]{3}$`)

func parseInLayout(text, layout string, t *schema.Type, r schema.Ref) (expected string) {
	bare := bareAmount(text, layout)
	plain, ok := delocalize(bare, layout)
	expected = "a number such as " + layout
	if ok {
		expected = parsePlainNumber(plain, t, r)
	}
	if expected != "" && money.MatchString(bare) {
		expected += `; a layout must show the currency, as "1.234,5 €" and "$1,234.5" do`
	}
	return expected
}

// bareAmount drops the layout's currency, and no other, and puts a plain minus first. Two signs remain two, and so are refused.
func bareAmount(text, layout string) string {
	before, _, after := schema.CutCurrency(layout)
	for _, currency := range [...]string{strings.TrimSpace(before), strings.TrimSpace(after)} {
		if left, right, found := strings.Cut(text, currency); found && currency != "" && (!hasDigit(left) || !hasDigit(right)) {
			text = strings.TrimSpace(left) + strings.TrimSpace(right)
		}
	}
	text = strings.ReplaceAll(text, minusSign, "-")
	last := len(text) - 1
	switch {
	case last < 1:
	case text[0] == '(' && text[last] == ')':
		return "-" + strings.TrimSpace(text[1:last])
	case text[last] == '-' && hasDigit(text[last-1:]): // In "12,-" the dash stands for no cents.
		return "-" + text[:last]
	}
	return text
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }
