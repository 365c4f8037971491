// Package byteset finds the delimiters in text, many bytes at a time.
package byteset

import (
	"encoding/binary"
	"math/bits"
)

// Block is how far past a text's length its capacity must reach.
const Block = 32

// Set is four bytes, which may repeat, each spread over a block.
type Set [4][Block]byte

// Of returns the set of these bytes.
func Of(a, b, c, d byte) *Set {
	s := new(Set)
	for i := range Block {
		s[0][i], s[1][i], s[2][i], s[3][i] = a, b, c, d
	}
	return s
}

// Find stores the place of each member in text, of under 64 KiB, and returns them. places is a Block longer than text.
func (s *Set) Find(text []byte, places []uint16) []uint16 {
	text, places = text[:len(text):len(text)+Block], places[:len(text)+Block]
	if hasWideVectors && len(text) > 0 {
		return places[:findInWideVectors(s, &text[0], len(text), &places[0])]
	} else if hasVectors && len(text) > 0 {
		return places[:findInVectors(s, &text[0], len(text), &places[0])]
	}
	return s.findInWords(text, places[:0])
}

// Count returns how many bytes of text, which is not empty, are members.
func (s *Set) Count(text []byte) int {
	text = text[: len(text) : len(text)+Block]
	if hasVectors {
		return countInVectors(s, &text[0], len(text))
	}
	return s.countInWords(text)
}

// members has the high bit of each byte set that is a member, among up to eight from at.
func (s *Set) members(text []byte, at int) uint64 {
	const low7 = 0x7F7F7F7F7F7F7F7F
	word, others := binary.LittleEndian.Uint64(text[at:at+8]), ^uint64(0)
	for i := range s {
		difference := word ^ binary.LittleEndian.Uint64(s[i][:])
		others &= difference&low7 + low7 | difference
	}
	return ^(others | low7 | ^uint64(0)<<(8*uint(len(text)-at)))
}

func (s *Set) findInWords(text []byte, places []uint16) []uint16 {
	for at := 0; at < len(text); at += 8 {
		for found := s.members(text, at); found != 0; found &= found - 1 {
			places = append(places, uint16(at+bits.TrailingZeros64(found)/8))
		}
	}
	return places
}

func (s *Set) countInWords(text []byte) (n int) {
	for at := 0; at < len(text); at += 8 {
		n += bits.OnesCount64(s.members(text, at))
	}
	return n
}
