package snappy

import (
	"math"

	"golang.org/x/sys/cpu"
)

var hasVectors = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VBMI && cpu.X86.HasPOPCNT

const (
	minPause = 64
	// Vectors that stop within shortProgress bytes of their start have met data that does not suit them, and are left alone for a while.
	shortProgress = 256
	maxPause      = 16 << 10
)

// decodeInVectors stops some way before the ends, and before a tag that is long, overlapping, rare or corrupt.
// It changes any bytes of dst that are not written yet.
//
//go:noescape
func decodeInVectors(dst, src []byte, written int) (nowWritten, read int)

// pacer chooses between the vectors and the loop that takes one tag at a time.
type pacer struct {
	isOff bool
	// Vectors are tried again once the output has reached resume, which is pause after they stopped.
	resume, pause int
}

func newPacer(dst []byte, withVectors bool) pacer {
	return pacer{isOff: !withVectors || len(dst) > math.MaxInt32}
}

// decode takes as many tags as it can. It never reads all of src.
func (p *pacer) decode(dst, src []byte, written int) (nowWritten, read int) {
	const margin = 80 // of decodeCommonTags
	if p.isOff {
		return decodeCommonTags(&meanings, dst, src, written)
	}
	if written >= p.resume {
		start := written
		written, read = decodeInVectors(dst, src, written)
		p.pause = min(maxPause, 2*p.pause+minPause)
		if written-start > shortProgress {
			p.pause = minPause
		}
		p.resume = written + p.pause
	}
	written, more := decodeCommonTags(&meanings, dst[:min(len(dst), p.resume+margin)], src[read:], written)
	return written, read + more
}
