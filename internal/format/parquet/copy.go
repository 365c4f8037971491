package parquet

import "github.com/mr2/mr2/internal/schema"

// These are the conversions of the commonest columns, which cannot fail.

func copyWords[T int32 | int64](words []int64, _ []byte, dst schema.Ref, stride uintptr) (int, error) {
	rest, offset := words, uintptr(0)
	for ; len(rest) > 4; rest, offset = rest[4:], offset+4*stride {
		first := dst.Add(offset)
		*schema.At[T](first) = T(rest[0])
		*schema.AtOffset[T](first, stride) = T(rest[1])
		*schema.AtOffset[T](first, 2*stride) = T(rest[2])
		*schema.AtOffset[T](first, 3*stride) = T(rest[3])
	}
	for _, word := range rest {
		*schema.AtOffset[T](dst, offset) = T(word)
		offset += stride
	}
	return len(words), nil
}

func copyDecimals(words []int64, scale int8, dst schema.Ref, stride uintptr) {
	var offset uintptr
	for _, word := range words {
		d := schema.AtOffset[schema.DecimalWords](dst, offset)
		d.Low, d.High, d.Scale = uint64(word), word>>63, scale
		offset += stride
	}
}

// maxSharedCopy is the most of a page that a kept string pins, beside itself.
const maxSharedCopy = 4 << 10

// copyStrings cuts neighbouring strings from one copy of their part of the page.
func (v converter) copyStrings(words []int64, data []byte, dst schema.Ref, stride uintptr) (int, error) {
	var offset uintptr
	for rest := words; len(rest) > 0; {
		start, n := rest[0]>>32, 1
		end := start + int64(uint32(rest[0]))
		for ; n < len(rest) && rest[n]>>32 == end+lengthSize; n++ {
			next := end + lengthSize + int64(uint32(rest[n]))
			if next-start > maxSharedCopy {
				break
			}
			end = next
		}
		copied := v.arena.String(data[start:end])
		for _, word := range rest[:n] {
			dst.Add(offset).SetText(copied[word>>32-start:][:uint32(word)])
			offset += stride
		}
		rest = rest[n:]
	}
	return len(words), nil
}
