package snappy

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
)

// shortTags is data of which Snappy makes mostly short literals and copies, as it does of numbers and words.
func shortTags(r *rand.Rand, size int) (data []byte) {
	longest, numbers := 4<<r.IntN(5), r.IntN(3)
	for data = []byte("the first bytes are a literal, which later tags copy, in part or as a whole"); len(data) < size; {
		if r.IntN(2) < numbers {
			data = binary.LittleEndian.AppendUint64(data, r.Uint64N(1<<20))
			continue
		}
		from := r.IntN(len(data) - longest)
		data = append(append(data, data[from:from+r.IntN(longest)]...), byte(r.Uint32()))
	}
	return data
}

func TestVectorsDecodeAndRefuseAsTheLoopDoes(t *testing.T) {
	if !hasVectors {
		t.Skip("the processor lacks AVX-512 with VBMI")
	}
	r, inVectors, refused := rand.New(rand.NewPCG(7, 8)), 0, 0
	for i := range 1500 {
		data := shortTags(r, 9000+r.IntN(20_000))
		block := s2.EncodeSnappyBetter(nil, data)
		_, header := binary.Uvarint(block)
		start := make([]byte, len(data))
		first, used := decodeTag(start, block[header:], 0)
		written, _ := decodeInVectors(start, block[header+used:], first)
		inVectors += written - first
		if i%2 == 0 {
			block[r.IntN(len(block))] = byte(r.Uint32())
		}
		want := make([]byte, len(data))
		wantErr := decode(want, block, false)
		got, err := decodeFenced(t, len(data), block)
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Fatalf("block %d: the vectors give %v and the loop %v, or other bytes", i, err, wantErr)
		} else if err != nil {
			refused++
		}
	}
	if inVectors < 100_000 || refused < 100 {
		t.Errorf("the vectors decoded only %d bytes, or only %d blocks were refused", inVectors, refused)
	}
}
