package parquet

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// leaf reads one column of the file into values of one type. It decodes a window of its page at a time.
type leaf struct {
	*Column
	pages
	conversion
	target *schema.Type
	// place is its chunk's among a span's, and window the most entries that it decodes at once.
	place, window int
	dictionary

	// The page: how many entries are not decoded yet, their levels, and their values in one of three forms.
	page, expanded           buffer
	left                     int
	definitions, repetitions hybrid
	isIndexed                bool
	indexed                  hybrid
	decoded                  []int64
	plain                    plainValues

	// The window: entries from at to size are unread, and so are values from taken on. If dense, none is NULL.
	defined, repeated []int32
	at, size, taken   int
	dense             bool
	words             []int64
	indexes           []int32
	data              []byte
}

// dictionary has a chunk's entries as values, if rows can share them, and else as words.
type dictionary struct {
	stored, converted buffer
	entryCount        int
	entries           schema.Ref
	isConverted       bool
	entryWords        []int64
	entryData         []byte
	// longest is the size of the largest entry that each row copies.
	longest int
}

// open moves to a row of a chunk.
func (l *leaf) open(r *reading, chunk Chunk, row int64) {
	l.pages, l.left, l.at, l.size, l.entryCount, l.longest = pages{r, chunk, l.ahead[:0]}, 0, 0, 0, 0, 0
	if row -= chunk.Passed; row == 0 {
		return
	}
	for row -= l.nextPage(row); l.Repeat == 0 && row > 0; row, l.at = row-int64(l.size), l.size {
		l.refill(int(min(row, int64(l.window))))
	}
	for ; row > 0; row-- {
		for more := true; more; more = l.nextRepeat() > 0 {
			l.skip()
		}
	}
}

func (l *leaf) close() {
	for _, b := range []*buffer{&l.page, &l.expanded, &l.stored, &l.converted} {
		b.free()
	}
	*l = leaf{Column: l.Column, conversion: l.conversion, target: l.target, place: l.place, window: l.window}
}

// nextPage loads a page that has entries, unless the chunk ends. It passes over whole pages of up to unwanted rows, and
// returns how many that was.
func (l *leaf) nextPage(unwanted int64) (passed int64) {
	var header pageHeader
	for l.left == 0 && l.nextHeader(&header) {
		rows := int64(header.DataV2.V.NumRows)
		if header.Type == format.DataPage && l.Repeat == 0 {
			rows = int64(header.Data.V.Values)
		}
		switch {
		case header.Type == format.DictionaryPage:
			l.loadDictionary(l.readBody(&header, l.stored.take), int(header.Dictionary.V.NumValues))
		case header.Type != format.DataPage && header.Type != format.DataPageV2:
			l.skipBody(&header)
		case rows > 0 && rows <= unwanted-passed:
			l.skipBody(&header)
			passed += rows
		default:
			l.loadPage(&header, l.readBody(&header, l.page.takeLasting))
		}
	}
	return passed
}

func (l *leaf) loadDictionary(page []byte, count int) {
	if count > 8*len(page) || l.Physical != format.Boolean && count > len(page) {
		panic("a dictionary has more entries than bytes")
	}
	words := l.expanded.takeWords(l.reading, count)
	(&plainValues{data: page}).read(l.Column, words)
	if l.entryCount, l.isConverted = count, l.isPure && count > 0; l.isConverted {
		size := int64(count) * int64(l.target.Size)
		if l.target.PointerFree {
			l.entries = schema.RefOf(&l.converted.take(l.reading, size+1)[0])
		} else {
			l.allow(size)
			l.entries = schema.NewVector(l.target.Go, count)
		}
		n, _ := l.convert(words, page, l.entries, l.target.Size) // A bad entry is the fault of each row that has it.
		if l.isConverted = n == count; l.isConverted {
			l.keepOnlyIfSmall(&l.stored, &l.expanded)
			return
		}
	}
	l.entryWords, l.entryData = l.converted.takeWords(l.reading, count), page
	copy(l.entryWords, words)
	if l.isBytes() {
		l.longest = int(uint32(lo.MaxBy(words, func(a, b int64) bool { return uint32(a) > uint32(b) })))
	}
}

func (l *leaf) keepOnlyIfSmall(buffers ...*buffer) {
	for _, b := range buffers {
		if b.isMapped {
			b.free()
		}
	}
}

func (l *leaf) loadPage(header *pageHeader, page []byte) {
	v1, v2 := &header.Data.V, &header.DataV2.V
	levels := func(h *hybrid, greatest, size int32, encoding format.Encoding) {
		if header.Type == format.DataPage && greatest > 0 {
			if encoding != format.RLE {
				must(fmt.Errorf("the file's levels have the encoding %s, which is not supported", encoding))
			}
			size, page = int32(binary.LittleEndian.Uint32(page)), page[4:]
		}
		h.reset(page[:size], bits.Len32(uint32(greatest)))
		page = page[size:]
	}
	levels(&l.repetitions, l.Repeat, v2.RepetitionLevelsByteLength, v1.RepetitionEncoding)
	levels(&l.definitions, l.Definition, v2.DefinitionLevelsByteLength, v1.DefinitionEncoding)
	encoding := v1.Encoding
	l.left = int(v1.Values)
	if header.Type == format.DataPageV2 {
		l.left, encoding = int(v2.NumValues), v2.Encoding
	}
	if l.left < 0 {
		panic("a page has a negative number of values")
	}
	l.isIndexed, l.decoded, l.plain = false, nil, plainValues{data: page}
	if encoding != format.Plain && len(page) > 0 { // A page of NULLs may have no values at all.
		l.expand(encoding, page)
	}
}

// expand prepares values that are not plain. Rare encodings are made plain at once.
func (l *leaf) expand(encoding format.Encoding, page []byte) {
	width := l.width()
	switch {
	case encoding == format.PlainDictionary || encoding == format.RLEDictionary: //nolint:staticcheck // Old files have it.
		l.isIndexed = true
		l.indexed.reset(page[1:], int(page[0]))
	case encoding == format.RLE && l.Physical == format.Boolean: // They index false and true.
		l.loadDictionary([]byte{0b10}, 2)
		l.isIndexed = true
		l.indexed.reset(page[4:], 1)
	case encoding == format.DeltaBinaryPacked && l.isInteger():
		l.decoded, _ = decodeDeltas(l.expanded.takeWords(l.reading, l.left), page)
		for i := 0; width == 4 && i < len(l.decoded); i++ {
			l.decoded[i] = int64(int32(l.decoded[i]))
		}
		l.plain.data = nil
	case encoding == format.ByteStreamSplit && width > 0:
		l.plain.data = l.expanded.take(l.reading, int64(len(page)))
		for i, count := 0, len(page)/width; i < count; i++ {
			for j := range width {
				l.plain.data[i*width+j] = page[j*count+i]
			}
		}
	case (encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray) && l.Physical >= format.ByteArray:
		l.plain.data = l.joinDeltas(page, encoding == format.DeltaByteArray)
	default:
		must(fmt.Errorf("the file has %s in the encoding %s, which is not supported", l.Physical, encoding))
	}
}

// joinDeltas makes plain values of their lengths and bytes, and of the prefixes that they share with the one before.
func (l *leaf) joinDeltas(page []byte, hasPrefixes bool) []byte {
	var lengths buffer
	defer lengths.free()
	words := lengths.takeWords(l.reading, 2*l.left)
	prefixes := words[l.left:]
	clear(prefixes)
	if hasPrefixes {
		prefixes, page = decodeDeltas(prefixes, page)
	}
	suffixes, page := decodeDeltas(words[:l.left], page)
	size := int64(len(page))
	for i := range suffixes {
		size += 4 + int64(uint32(prefixes[i]))
	}
	plain, start := l.expanded.take(l.reading, size)[:0], 0
	for i, suffix := range suffixes {
		prefix := plain[start:len(plain):len(plain)][:uint32(prefixes[i])]
		if l.Physical == format.ByteArray {
			plain = binary.LittleEndian.AppendUint32(plain, uint32(len(prefix))+uint32(suffix))
		}
		start = len(plain)
		plain, page = append(append(plain, prefix...), page[:uint32(suffix):len(page)]...), page[uint32(suffix):]
	}
	return plain
}

// inPage returns how many entries can be decoded without another page, of which there must be some.
func (l *leaf) inPage() int {
	if l.left == 0 {
		l.nextPage(0)
		if l.left == 0 {
			panic("a column has fewer values than its row group has rows")
		}
	}
	return l.left
}

// refill decodes the next window, of up to n entries.
func (l *leaf) refill(n int) {
	n = min(n, l.inPage(), l.window)
	l.left, l.at, l.size, l.taken = l.left-n, 0, n, 0
	if l.Repeat > 0 {
		l.repeated = slices.Grow(l.repeated[:0], n)[:n]
		l.repetitions.read(l.repeated)
	}
	if l.dense = l.Definition == 0 || l.definitions.skipRun(l.Definition, n); !l.dense {
		l.defined = slices.Grow(l.defined[:0], n)[:n]
		l.definitions.read(l.defined)
		n = lo.Count(l.defined, l.Definition)
		if slices.Max(l.defined) > l.Definition {
			panic("a value is deeper than its column")
		}
	}
	l.words, l.data = slices.Grow(l.words[:0], n)[:n], l.plain.data
	switch {
	case l.isIndexed:
		l.indexes = slices.Grow(l.indexes[:0], n)[:n]
		l.indexed.read(l.indexes)
		for i := 0; !l.isConverted && i < n; i++ {
			l.words[i], l.data = l.entryWords[:l.entryCount][l.indexes[i]], l.entryData
		}
	case l.decoded != nil:
		l.decoded = l.decoded[copy(l.words, l.decoded[:n:len(l.decoded)]):]
	default:
		l.plain.read(l.Column, l.words)
	}
}

// definition returns the level of the next entry, of which there must be one.
func (l *leaf) definition() int32 {
	if l.at == l.size {
		l.refill(l.window)
	}
	if l.dense {
		return l.Definition
	}
	return l.defined[l.at]
}

// nextRepeat returns the level at which the next entry repeats, which is 0 for a new row and at the end.
func (l *leaf) nextRepeat() int32 {
	if l.at == l.size {
		l.nextPage(0)
		if l.left == 0 {
			return 0
		}
		l.refill(l.window)
	}
	return l.repeated[l.at]
}

func (l *leaf) skip() {
	if l.definition() == l.Definition {
		l.taken++
	}
	l.at++
}

// take stores the window's next n entries, none of them NULL, stride bytes apart. It stops after one that does not convert,
// and returns its place.
func (l *leaf) take(dst schema.Ref, stride uintptr, n int) (done int, err error) {
	done = n
	if l.isIndexed && l.isConverted {
		l.gather(l.indexes[l.taken:][:n], dst, stride)
	} else if done, err = l.convert(l.words[l.taken:][:n], l.data, dst, stride); err != nil {
		n = done + 1
	}
	l.at, l.taken = l.at+n, l.taken+n
	return done, err
}

func (l *leaf) gather(indexes []int32, dst schema.Ref, stride uintptr) {
	t := l.target
	switch {
	case t.Kind == schema.String:
		gather[string](&l.dictionary, indexes, dst, stride)
	case t.Kind == schema.Time:
		gather[time.Time](&l.dictionary, indexes, dst, stride)
	case t.Kind == schema.Decimal:
		gather[scalar.Decimal](&l.dictionary, indexes, dst, stride)
	case t.Kind == schema.BigDecimal:
		gather[decimal.Decimal](&l.dictionary, indexes, dst, stride)
	case t.Size == 16:
		gather[[16]byte](&l.dictionary, indexes, dst, stride)
	case t.Size == 8:
		gather[uint64](&l.dictionary, indexes, dst, stride)
	case t.Size == 4:
		gather[uint32](&l.dictionary, indexes, dst, stride)
	case t.Size == 2:
		gather[[2]byte](&l.dictionary, indexes, dst, stride)
	default:
		gather[byte](&l.dictionary, indexes, dst, stride)
	}
}

// gather is never inlined, so that its loop has all the registers.
//
//go:noinline
func gather[T any](d *dictionary, indexes []int32, dst schema.Ref, stride uintptr) {
	entries, offset := schema.Vector[T](d.entries, d.entryCount), uintptr(0)
	for _, index := range indexes {
		*schema.AtOffset[T](dst, offset) = entries[uint32(index)]
		offset += stride
	}
}
