package byteset

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestVectorsAndWordsFindWhatALoopFinds(t *testing.T) {
	random, members := rand.New(rand.NewPCG(1, 1)), []byte{0, ',', '\n', 0xFF}
	set := Of(members[0], members[1], members[2], members[3])
	for length := 1; length < 400; length++ {
		text := make([]byte, length+Block)
		var want []uint16
		for i := range text {
			if text[i] = "\x00\x01,-\n\x7f\x80\xac\xfe\xff"[random.IntN(10)]; i < length && bytes.IndexByte(members, text[i]) >= 0 {
				want = append(want, uint16(i))
			}
		}
		text = text[:length]
		if !slices.Equal(set.Find(text, make([]uint16, length+Block)), want) || !slices.Equal(set.findInWords(text, nil), want) ||
			set.Count(text) != len(want) || set.countInWords(text) != len(want) {
			t.Fatalf("wrong members of %q", text)
		}
		places := make([]uint16, length+Block)
		if hasVectors && !slices.Equal(places[:findInVectors(set, &text[0], length, &places[0])], want) {
			t.Fatalf("narrow vectors find wrong members of %q", text)
		}
	}
}
