//go:build goexperiment.jsonv2

package json_test

import (
	"bytes"
	"encoding/json/jsontext"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/json"
)

// BenchmarkCuttingAnArray weighs the Cutter against jsontext, which needs GOEXPERIMENT=jsonv2 in Go 1.26.
func BenchmarkCuttingAnArray(b *testing.B) {
	const rows = 10_000
	row := `{"id": 1234567, "name": "a customer's name", "tags": ["new", "north"], "cents": 1999}`
	document := []byte("[" + string(bytes.Repeat([]byte(row+",\n"), rows-1)) + row + "]")
	b.Run("Cutter", func(b *testing.B) {
		b.SetBytes(int64(len(document)))
		for b.Loop() {
			var c json.Cutter
			in := document
			for range rows {
				in = in[lo.Must(c.Skip(in, true)):]
				n, _ := lo.Must2(c.Measure(in, true))
				in = in[n:]
			}
		}
	})
	b.Run("jsontext", func(b *testing.B) {
		b.SetBytes(int64(len(document)))
		for b.Loop() {
			d := jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
			lo.Must(d.ReadToken())
			for range rows {
				lo.Must(d.ReadValue())
			}
		}
	})
}
