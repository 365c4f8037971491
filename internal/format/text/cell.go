package text

import (
	"time"

	"github.com/mr2/mr2/internal/schema"
)

// ParseCell returns a new cell of a record's column.
func (s *Style) ParseCell(field string, t *schema.Type) (*schema.Cell, error) {
	cell := new(schema.Cell)
	return cell, s.Parse([]byte(field), t, schema.RefOf(cell), new(schema.Arena))
}

// IsTime reports whether a field can be read as a time.
func (s *Style) IsTime(field string) bool {
	return s.Parse([]byte(field), &schema.Type{Kind: schema.Time}, schema.RefOf(new(time.Time)), nil) == nil
}
