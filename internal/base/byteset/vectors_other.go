//go:build !amd64

package byteset

const hasVectors, hasWideVectors = false, false

func findInVectors(*Set, *byte, int, *uint16) int     { panic("byteset: no vectors") }
func findInWideVectors(*Set, *byte, int, *uint16) int { panic("byteset: no vectors") }
func countInVectors(*Set, *byte, int) int             { panic("byteset: no vectors") }
