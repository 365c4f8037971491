package console

import (
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text of a script, which is UTF-8 unless a byte-order mark says UTF-16.
func Decode(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(encoding.UTF8Validator), string(data))
	return text, err
}
