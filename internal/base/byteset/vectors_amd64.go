package byteset

import (
	"math/bits"

	"golang.org/x/sys/cpu"
)

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

var hasWideVectors = hasVectors && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2

// placesOfBits lists the bits that are set in each byte.
var placesOfBits = listBits() //nolint:unused // The assembly reads it.

func listBits() (places [256][8]uint16) { //nolint:unused // As above.
	for b := range places {
		for i, rest := 0, uint(b); rest != 0; i, rest = i+1, rest&(rest-1) {
			places[b][i] = uint16(bits.TrailingZeros(rest))
		}
	}
	return places
}

//go:noescape
func findInVectors(set *Set, text *byte, length int, places *uint16) int

//go:noescape
func countInVectors(set *Set, text *byte, length int) int

//go:noescape
func findInWideVectors(set *Set, text *byte, length int, places *uint16) int
