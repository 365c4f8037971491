package parquet

import (
	"encoding/binary"
	"math"
	"sort"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sys/cpu"

	"github.com/mr2/mr2/internal/base/memory"
)

// The decoders index their input with bounds checks, and leave a page that lies to guard.
// Every page's buffer has padding behind it, which unpacking may read.
const padding = 64

// hybrid decodes levels and dictionary indexes: runs of one value, and groups of eight packed ones.
type hybrid struct {
	data  []byte
	width uint
	// Either value is repeated, or packed values are left in data, after those of group.
	value           int32
	repeats, packed int
	group           []int32
	spare           [8]int32
}

func (h *hybrid) reset(data []byte, width int) {
	*h = (hybrid{data: data, width: uint(width)})
	if width > 32 {
		panic("values are wider than 32 bits")
	}
}

func uvarint(data *[]byte) uint64 {
	v, n := binary.Uvarint(*data)
	if n <= 0 {
		panic("a page ends early")
	}
	*data = (*data)[n:]
	return v
}

func (h *hybrid) nextRun() {
	header := uvarint(&h.data)
	count := int(min(header>>1, math.MaxInt32))
	if header&1 == 0 || h.width == 0 {
		var value [4]byte
		size := (h.width + 7) / 8
		copy(value[:], h.data[:size:len(h.data)])
		h.data, h.value, h.repeats = h.data[size:], int32(binary.LittleEndian.Uint32(value[:])), count<<(3*(header&1))
	} else { // Some writers cut the last group short.
		h.packed = 8 * min(count, (len(h.data)+int(h.width)-1)/int(h.width))
	}
}

// skipRun takes n values if they are all value.
func (h *hybrid) skipRun(value int32, n int) bool {
	if h.repeats+h.packed+len(h.group) == 0 {
		h.nextRun()
	}
	if h.repeats < n || h.value != value {
		return false
	}
	h.repeats -= n
	return true
}

func (h *hybrid) read(dst []int32) {
	for len(dst) > 0 {
		n := 0
		switch {
		case len(h.group) > 0:
			n = copy(dst, h.group)
			h.group = h.group[n:]
		case h.repeats > 0:
			n = min(h.repeats, len(dst))
			for i := range dst[:n] {
				dst[i] = h.value
			}
			h.repeats -= n
		case h.packed > 0 && len(dst) >= 8:
			n = min(h.packed, len(dst)&^7)
			h.unpack(dst[:n])
		case h.packed > 0:
			h.group = h.spare[:]
			h.unpack(h.group)
		default:
			h.nextRun()
		}
		dst = dst[n:]
	}
}

func (h *hybrid) unpack(dst []int32) {
	size := len(dst) / 8 * int(h.width)
	bitpack.Unpack(dst, h.data[:size+bitpack.PaddingInt32], h.width)
	h.data, h.packed = h.data[min(size, len(h.data)):], h.packed-len(dst)
}

// decodeDeltas reads DELTA_BINARY_PACKED. It returns the values, in the start of dst, and what follows them.
func decodeDeltas(dst []int64, data []byte) (values []int64, rest []byte) {
	zigzag := func() int64 {
		v := uvarint(&data)
		return int64(v>>1) ^ -int64(v&1)
	}
	blockSize, miniblocks, count, last := uvarint(&data), uvarint(&data), uvarint(&data), zigzag()
	if count > uint64(len(dst)) || blockSize > math.MaxInt32 || miniblocks == 0 || blockSize < miniblocks || blockSize/miniblocks%8 != 0 {
		panic("a page of deltas has an impossible header")
	} else if count == 0 {
		return nil, data
	}
	dst[0] = last
	for left, each := dst[1:count], int(blockSize/miniblocks); len(left) > 0; {
		least := zigzag()
		widths := data[:miniblocks:len(data)]
		for data = data[miniblocks:]; len(widths) > 0 && len(left) > 0; widths = widths[1:] {
			deltas, width := left[:min(each, len(left))], int(widths[0])
			if size := (len(deltas)*width + 7) / 8; width > 64 || size > len(data) {
				panic("a page of deltas ends early")
			} else if width == 0 {
				clear(deltas)
			} else {
				bitpack.Unpack(deltas, data[:size+bitpack.PaddingInt64], uint(width))
			}
			for i, delta := range deltas {
				last += least + delta
				deltas[i] = last
			}
			left, data = left[len(deltas):], data[min(len(data), each*width/8):]
		}
	}
	return dst[:count], data
}

// A value is decoded to a word: a number, the bits of a float, or the place of its bytes in its page.
func wordOf(start, length int) int64 { return int64(start)<<32 | int64(length) }

func bytesOf(word int64, data []byte) []byte { return data[word>>32:][:uint32(word)] }

// plainValues decodes PLAIN. at counts bytes, or the bits of bools.
type plainValues struct {
	data []byte
	at   int
}

func (p *plainValues) read(c *Column, words []int64) {
	data, at, width := p.data[:len(p.data):len(p.data)], p.at, c.width()
	switch {
	case c.Physical == format.Boolean:
		for i := range words {
			words[i], at = int64(data[at/8]>>(at%8)&1), at+1
		}
	case c.Physical == format.ByteArray:
		for i := range words {
			length := int(binary.LittleEndian.Uint32(data[at:]))
			words[i], at = wordOf(at+4, length), at+4+length
		}
	case c.isBytes():
		for i := range words {
			words[i], at = wordOf(at, width), at+width
		}
	case width == 4:
		for i := range words {
			words[i], at = int64(int32(binary.LittleEndian.Uint32(data[at:at+4]))), at+4
		}
	case !cpu.IsBigEndian:
		at += copy(memory.BytesOf(words), data[at:at+8*len(words)])
	default:
		for i := range words {
			words[i], at = int64(binary.LittleEndian.Uint64(data[at:at+8])), at+8
		}
	}
	p.at = at
	if at > len(data) && c.Physical != format.Boolean {
		panic("a value runs past its page")
	}
}

// fromHalf converts a FLOAT16.
func fromHalf(half uint16) float64 {
	exponent, fraction := int(half>>10&0x1F), float64(half&0x3FF)
	magnitude := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		magnitude = math.Ldexp(fraction, -24)
	case exponent == 0x1F && fraction == 0:
		magnitude = math.Inf(1)
	case exponent == 0x1F:
		magnitude = math.NaN()
	}
	return math.Copysign(magnitude, float64(int16(half)|1))
}

// toHalf reverses fromHalf, and reports whether that is exact.
func toHalf(f float64) (half uint16, exact bool) {
	const infinity, notANumber = 0x7C00, 0x7E00
	if math.IsNaN(f) {
		return notANumber, true
	}
	half = uint16(sort.Search(infinity,
		func(bits int) bool { return fromHalf(uint16(bits)) >= math.Abs(f) })) | uint16(math.Float64bits(f)>>63)<<15
	return half, fromHalf(half) == f
}
