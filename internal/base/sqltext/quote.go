// Package sqltext writes names and strings for SQL, so that users' text stays text.
package sqltext

import (
	"strings"
)

// Identifier quotes a name.
func Identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal quotes a string, where it cannot be bound.
func Literal(text string) string { return `'` + strings.ReplaceAll(text, `'`, `''`) + `'` }
