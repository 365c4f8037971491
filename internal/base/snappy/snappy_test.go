package snappy

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
)

// sample mixes noise, numbers, and repeats of earlier bytes from near and far.
func sample(r *rand.Rand, size int) []byte {
	data := []byte{0}
	for len(data) < size {
		switch r.IntN(4) {
		case 0:
			for range r.IntN(1 << r.IntN(9)) {
				data = append(data, byte(r.Uint32()))
			}
		case 1:
			data = binary.LittleEndian.AppendUint64(data, r.Uint64N(1<<24))
		default:
			offset := 1 + r.IntN(min(len(data), 1<<r.IntN(18)))
			for range r.IntN(100) {
				data = append(data, data[len(data)-offset])
			}
		}
	}
	return data[:size]
}

// decodeFenced fails the test if Decode writes outside its destination.
func decodeFenced(t *testing.T, size int, block []byte) ([]byte, error) {
	fence := bytes.Repeat([]byte{0xA5}, 128)
	room := bytes.Join([][]byte{fence, make([]byte, size), fence}, nil)
	dst := room[len(fence):][:size]
	err := Decode(dst, block)
	if !bytes.HasPrefix(room, fence) || !bytes.HasSuffix(room, fence) {
		t.Fatal("bytes outside the destination were written")
	}
	return dst, err
}

func TestDecodeUndoesEncoding(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 600 {
		want := sample(r, r.IntN(1<<r.IntN(19)))
		encode := []func(dst, src []byte) []byte{s2.EncodeSnappy, s2.EncodeSnappyBetter}[i%2]
		if got, err := decodeFenced(t, len(want), encode(nil, want)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("sample %d of %d bytes came back changed: %v", i, len(want), err)
		}
	}
}

func TestADamagedBlockIsRefusedOrReadAsTheLibraryReadsIt(t *testing.T) {
	r, refused := rand.New(rand.NewPCG(3, 4)), 0
	for i := range 5000 {
		data := sample(r, 1+r.IntN(2000))
		block := s2.EncodeSnappy(nil, data)
		block[r.IntN(len(block))] = byte(r.Uint32())
		if i%10 == 0 {
			block = block[:r.IntN(len(block))]
		}
		got, err := decodeFenced(t, len(data), block)
		if err != nil {
			refused++
		} else if want, err := s2.Decode(nil, block); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("block %d is read otherwise by the library: %v", i, err)
		}
	}
	if refused < 500 {
		t.Errorf("only %d blocks were refused, fewer than were cut off", refused)
	}
}

func BenchmarkDecodeNumbers(b *testing.B) {
	var page []byte
	for r := rand.New(rand.NewPCG(5, 6)); len(page) < 1<<20; {
		page = binary.LittleEndian.AppendUint64(page, r.Uint64N(2e6))
	}
	block := s2.EncodeSnappyBetter(nil, page)
	library := func(dst, src []byte) error {
		_, err := s2.Decode(dst, src)
		return err
	}
	for name, decode := range map[string]func(dst, src []byte) error{"ours": Decode, "library": library} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(page)))
			for b.Loop() {
				if err := decode(page, block); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
