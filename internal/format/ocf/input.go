package ocf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/samber/lo"
)

func damaged(err error) error { return fmt.Errorf("the file is damaged or cut off: %w", err) }

// input is what is left of a block. Damage sticks to it, and all that is read afterwards is zero.
type input struct {
	rest   []byte
	damage error
	// items counts the elements of the current row's arrays and maps.
	items int64
}

func (in *input) fail(what string) {
	in.rest = nil
	if in.damage == nil {
		in.damage = damaged(errors.New(what))
	}
}

func (in *input) long() int64 {
	n, size := binary.Varint(in.rest)
	if size <= 0 {
		in.fail("a block ends inside a row")
		return 0
	}
	in.rest = in.rest[size:]
	return n
}

func (in *input) take(n int64) []byte {
	if n < 0 || n > int64(len(in.rest)) {
		in.fail("a block ends inside a row")
		return nil
	}
	taken := in.rest[:n]
	in.rest = in.rest[n:]
	return taken
}

func (in *input) bytes() []byte { return in.take(in.long()) }

func (in *input) boolean() bool { return lo.FirstOrEmpty(in.take(1)) != 0 }

func (in *input) float(kind string) float64 {
	if kind == "float" {
		if b := in.take(4); b != nil {
			return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	} else if b := in.take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// binary takes a value of bytes, a string or fixed bytes.
func (in *input) binary(n *node) []byte {
	if n.kind == "fixed" {
		return in.take(int64(n.size))
	}
	return in.bytes()
}

// choice returns which of n branches or symbols follows, or -1.
func (in *input) choice(n int) int {
	i := in.long()
	if i < 0 || i >= int64(n) || in.damage != nil {
		in.fail("a union or an enum has no such choice")
		return -1
	}
	return int(i)
}

// maxEmptyItems is how many elements a row may have beyond its bytes. A null takes none, so damage could ask for any number.
const maxEmptyItems = 1 << 20

// each calls visit for each element of an array or a map.
func (in *input) each(visit func(i int) error) error {
	for i := 0; ; {
		count := in.long()
		if count == 0 {
			return nil
		} else if count < 0 {
			count = -count
			in.long() // Their size.
		}
		if count < 0 || count > int64(len(in.rest)) {
			in.items += min(count, 2*maxEmptyItems)
			if count < 0 || in.items > maxEmptyItems {
				in.fail("an array is longer than its block")
			}
		}
		for ; count > 0 && in.damage == nil; count, i = count-1, i+1 {
			if err := visit(i); err != nil {
				return err
			}
		}
	}
}

func (in *input) skip(n *node) {
	switch n.kind {
	case "boolean":
		in.take(1)
	case "int", "long", "enum":
		in.long()
	case "float", "double":
		in.float(n.kind)
	case "bytes", "string", "fixed":
		in.binary(n)
	case "union":
		if i := in.choice(len(n.branches)); i >= 0 {
			in.skip(n.branches[i])
		}
	case "record":
		for _, f := range n.fields {
			in.skip(f.node)
		}
	case "array", "map":
		_ = in.each(func(int) error { // It returns only what this does.
			if n.kind == "map" {
				in.bytes()
			}
			in.skip(n.elem)
			return nil
		})
	}
}
