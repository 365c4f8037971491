package snappy

import "encoding/binary"

// The kinds of tag, in its two low bits.
const (
	literal = iota
	copy1
	copy2
	copy4
)

// maxShortLiteral is the greatest length that a literal's tag holds itself.
const maxShortLiteral = 60

// meaning is what a tag says. A copy's offset is high, and what mask leaves of the next two bytes.
// Below least it overlaps what it writes. A tag that is left to decodeTag has a least that no offset reaches, and no offset.
type meaning struct{ mask, high, length, least uint32 }

var meanings = listMeanings()

func listMeanings() (all [256]meaning) {
	for tag := range uint32(len(all)) {
		length := tag>>2 + 1
		switch {
		case tag&3 == literal && length <= maxShortLiteral:
			all[tag] = meaning{length: length}
		case tag&3 == copy1:
			length = 4 + tag>>2&7
			all[tag] = meaning{mask: 0xFF, high: tag >> 5 << 8, length: length, least: length}
		case tag&3 == copy2:
			all[tag] = meaning{mask: 0xFFFF, length: length, least: length}
		default:
			all[tag] = meaning{least: 1}
		}
	}
	return all
}

// decodeCommonTags stops at a rare or corrupt tag, and before the last 80 bytes of dst or src. So it never reads all of src.
//
//go:noescape
func decodeCommonTags(meanings *[256]meaning, dst, src []byte, written int) (nowWritten, read int)

// Decode fills all of dst with the block in src.
func Decode(dst, src []byte) error { return decode(dst, src, hasVectors) }

func decode(dst, src []byte, withVectors bool) error {
	size, read := binary.Uvarint(src)
	if read <= 0 || size != uint64(len(dst)) {
		return errCorrupt
	}
	src = src[read:]
	written, common := 0, newPacer(dst, withVectors)
	for len(src) > 0 {
		written, read = common.decode(dst, src, written)
		length, used := decodeTag(dst, src[read:], written)
		if used == 0 {
			return errCorrupt
		}
		written += length
		src = src[read+used:]
	}
	if written != len(dst) {
		return errCorrupt
	}
	return nil
}

// decodeTag decodes the tag that src begins with, after so many bytes of dst. used is 0 if it is corrupt.
func decodeTag(dst, src []byte, written int) (length, used int) {
	tag := int(src[0])
	kind, length := tag&3, tag>>2+1
	extra := [...]int{literal: max(0, length-maxShortLiteral), copy1: 1, copy2: 2, copy4: 4}[kind]
	if used = 1 + extra; used > len(src) {
		return 0, 0
	}
	var word [8]byte
	copy(word[:], src[1:used])
	number := binary.LittleEndian.Uint64(word[:])
	if kind == literal {
		size := uint64(length)
		if extra > 0 {
			size = number + 1
		}
		if size > uint64(min(len(src)-used, len(dst)-written)) {
			return 0, 0
		}
		length = copy(dst[written:], src[used:][:size])
		return length, used + length
	}
	if kind == copy1 {
		length, number = 4+tag>>2&7, number|uint64(tag>>5<<8)
	}
	if number == 0 || number > uint64(written) || length > len(dst)-written {
		return 0, 0
	}
	for i := written; i < written+length; i++ {
		dst[i] = dst[i-int(number)]
	}
	return length, used
}
