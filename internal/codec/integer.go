package codec

import (
	"encoding/binary"
	"math/bits"
)

// An integer is a tag and then its significant bytes, big end first. The tag is
// 0x80 plus their count, or for a negative number 0x7F minus it, so byte order
// is numeric order and the bytes do not depend on the width of the Go type.
// No tag is 0, which leaves that byte for NULL.
const (
	nullTag = 0x00
	zeroTag = 0x80
)

func appendInt(dst []byte, v int64) []byte {
	sign := v >> 63
	n := (bits.Len64(uint64(v^sign)) + 7) >> 3
	return appendTagged(dst, byte(zeroTag+n)^byte(sign), uint64(v), n)
}

func appendUint(dst []byte, v uint64) []byte {
	n := (bits.Len64(v) + 7) >> 3
	return appendTagged(dst, byte(zeroTag+n), v, n)
}

// appendTagged stores all eight bytes and keeps n, which needs no branch on n.
func appendTagged(dst []byte, tag byte, v uint64, n int) []byte {
	return binary.BigEndian.AppendUint64(append(dst, tag), v<<(uint(64-8*n)&63))[:len(dst)+1+n]
}

// readInt returns the integer at the start of src and its length. Unsigned
// integers come back with the same bits.
func readInt(src []byte) (int64, int) {
	sign := int64(src[0]>>7) - 1
	n := int((src[0] ^ byte(sign)) & 15)
	var word uint64
	if cap(src) >= 9 {
		word = binary.BigEndian.Uint64(src[1:9])
	} else {
		for i, b := range src[1 : 1+n] {
			word |= uint64(b) << (56 - 8*i)
		}
	}
	return int64((word^uint64(sign))>>uint(64-8*n)) ^ sign, 1 + n
}

// firstFlag returns the index of the lowest byte that has a bit set.
func firstFlag(flags uint64) int { return bits.TrailingZeros64(flags) >> 3 }
