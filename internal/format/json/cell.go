package json

import (
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// AppendCell is AppendField for a cell of a record.
func AppendCell(style *text.Style, dst []byte, t *schema.Type, cell *schema.Cell) ([]byte, error) {
	return AppendField(style, dst, t, schema.RefOf(cell))
}

// ParseCell is ParseField for a cell of a record.
func (d *Decoder) ParseCell(field []byte, t *schema.Type, cell *schema.Cell) error {
	return d.ParseField(field, t, schema.RefOf(cell))
}
