// Package schema is the type tree: how a Go type or a schema string maps to columns, and where
// their values lie in memory. A type is compiled to offsets once, so nothing reflects for each record.
package schema

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/scalar"
)

// Ref is the address of a value whose Type the holder knows.
type Ref struct{ p unsafe.Pointer }

// RefOf returns the address of *value.
func RefOf[T any](value *T) Ref { return Ref{unsafe.Pointer(value)} }

// At returns r as the *T that it must be.
func At[T any](r Ref) *T { return (*T)(r.p) }

// AtOffset returns the T that lies offset bytes after r.
func AtOffset[T any](r Ref, offset uintptr) *T { return (*T)(unsafe.Add(r.p, offset)) }

// AtIndex returns the i-th of the values of type T that start at r.
func AtIndex[T any](r Ref, i int) *T {
	return (*T)(unsafe.Add(r.p, uintptr(i)*unsafe.Sizeof(*(*T)(r.p))))
}

// New allocates a zero value of type t.
func New(t reflect.Type) Ref { return Ref{reflect.New(t).UnsafePointer()} }

// Add returns the address of the field at offset.
func (r Ref) Add(offset uintptr) Ref { return Ref{unsafe.Add(r.p, offset)} }

// Bool returns the bool at r.
func (r Ref) Bool() *bool { return (*bool)(r.p) }

// Bytes returns the byte slice at r.
func (r Ref) Bytes() *[]byte { return (*[]byte)(r.p) }

// Time returns the time at r.
func (r Ref) Time() *time.Time { return (*time.Time)(r.p) }

// Decimal returns the decimal at r.
func (r Ref) Decimal() *scalar.Decimal { return (*scalar.Decimal)(r.p) }

// BigDecimal returns shopspring's decimal at r.
func (r Ref) BigDecimal() *decimal.Decimal { return (*decimal.Decimal)(r.p) }

// Text returns the string at r.
func (r Ref) Text() string { return *(*string)(r.p) }

// SetText stores a string at r. An empty one gets a data pointer, because in a
// Cell the lack of one means NULL.
func (r Ref) SetText(s string) {
	if len(s) == 0 {
		s = unsafe.String((*byte)(present()), 0)
	}
	*(*string)(r.p) = s
}

// View returns b as a string without copying. The string must not outlive the
// next change to b, and must never reach user code.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// ViewBytes returns s as bytes that must not be changed.
func ViewBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Pointer returns the address.
func (r Ref) Pointer() unsafe.Pointer { return r.p }

// Vector returns the n values of type T that start at r.
func Vector[T any](r Ref, n int) []T { return unsafe.Slice(At[T](r), n) }

// DecimalWords is how a scalar.Decimal lies in memory, for loops that cannot afford its methods.
type DecimalWords struct {
	Low   uint64
	High  int64
	Scale int8
}
