package codec_test

import (
	"database/sql"
	"encoding/binary"
	"testing"
	"time"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// wordsAreAsAppend checks keys that draw makes, of which some must be short.
func wordsAreAsAppend[K any](t *testing.T, draw func(*rapid.T) K) {
	encoding, short := lo.Must(codec.NewKey(shapeOf[K](), nil)), 0
	rapid.Check(t, func(t *rapid.T) {
		keys := lo.Times(5, func(int) K { return draw(t) })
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

func TestKeysInWordsAreAsAppendEncodesThem(t *testing.T) {
	letters := rapid.SampledFrom([]byte("abcdefgh\xff\x80\x03\x02\x00"))
	texts := rapid.Map(rapid.SliceOfN(letters, 0, 16), func(b []byte) string { return string(b) })
	type twoTexts struct{ First, Second string }
	wordsAreAsAppend(t, func(t *rapid.T) twoTexts { return twoTexts{texts.Draw(t, "first"), texts.Draw(t, "second")} })
	type nullable struct {
		Text   *string
		Number sql.NullInt32
		Flag   bool
		At     *time.Time
	}
	times := rapid.Map(rapid.Int64(), func(n int64) time.Time { return time.Unix(n>>30, n%3) })
	type timed struct {
		Text sql.NullString
		At   time.Time
	}
	wordsAreAsAppend(t, func(t *rapid.T) timed {
		return timed{sql.NullString{String: texts.Draw(t, "text"), Valid: rapid.Bool().Draw(t, "valid")}, times.Draw(t, "at")}
	})
	wordsAreAsAppend(t, func(t *rapid.T) nullable {
		number := sql.NullInt32{Int32: rapid.Int32().Draw(t, "number"), Valid: rapid.Bool().Draw(t, "valid")}
		return nullable{rapid.Ptr(texts, true).Draw(t, "text"), number, rapid.Bool().Draw(t, "flag"), rapid.Ptr(times, true).Draw(t, "at")}
	})
}
