package codec_test

import (
	"encoding/binary"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestKeysInWordsAreAsAppendEncodesThem(t *testing.T) {
	type key struct{ First, Second string }
	encoding, short := lo.Must(codec.NewKey(shapeOf[key](), nil)), 0
	letters := rapid.SampledFrom([]byte("abcdefgh\xff\x80\x03\x02\x00"))
	texts := rapid.Map(rapid.SliceOfN(letters, 0, 16), func(b []byte) string { return string(b) })
	rapid.Check(t, func(t *rapid.T) {
		keys := lo.Times(5, func(int) key { return key{texts.Draw(t, "first"), texts.Draw(t, "second")} })
		rows, words := []int32{0, 2, 3, 4}, make([]codec.Words, 4)
		Equal(t, encoding.Shorts(words, batch.VectorOf(keys), rows), true)
		for i, w := range words {
			if w.Len() == codec.TooLong {
				continue
			}
			want := codec.AppendKey(encoding, nil, &keys[rows[i]])
			want = append(append(want, make([]byte, codec.MaxShort-len(want))...), byte(len(want)))
			Equal(t, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, w.First), w.Second), want)
			short++
		}
	})
	Equal(t, short > 0, true)
}
