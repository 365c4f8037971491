package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/shuffle/spill"
)

// chunkWriter gathers one leaf column's values, and encodes them a page at a time.
type chunkWriter struct {
	*Column
	shared *pageEncoder

	// The page: levels, and the values that are not NULL as words into plain bytes.
	definitions, repetitions []uint8
	words                    []int64
	data                     []byte

	dictionary dictionaryBuilder
	metadata   chunkMetadata
	bounds     chunkBounds
	// finished pages wait for the end of the row group.
	finished  []*spill.Blob
	locations []format.PageLocation
}

func (c *chunkWriter) addLevels(definition, repeat int32) {
	c.shared.pending += 8
	if c.Definition > 0 {
		c.definitions = append(c.definitions, uint8(definition))
	}
	if c.Repeat > 0 {
		c.repetitions = append(c.repetitions, uint8(repeat))
	}
}

func (c *chunkWriter) addWord(word int64) { c.words = append(c.words, word) }

// pageEncoder has the buffers that all columns encode through.
type pageEncoder struct {
	compressor
	page, part []byte
	narrow     []int32
	// pending counts the bytes that all columns have gathered.
	pending int
	// dictionaryRoom is what all of the row group's dictionaries may still take.
	dictionaryRoom int
}

// endPage returns the gathered values as a page with its header, valid until the next one.
// The page starts at a row of the row group.
func (c *chunkWriter) endPage(e *pageEncoder, firstRow int64) (header, body []byte) {
	values := len(c.words) + len(c.dictionary.indexes)
	entries := max(values, len(c.definitions))
	e.page = e.page[:0]
	e.appendLevels(c.repetitions, c.Repeat)
	e.appendLevels(c.definitions, c.Definition)
	span := c.bounds.addPage(c, values, int64(entries-values))
	encoding := c.appendValues(e, span)
	header, body = c.seal(e, pageHeader{
		Type: format.DataPage,
		Data: thrift.New(dataHeader{int32(entries), encoding, format.RLE, format.RLE}),
	}, encoding)
	c.metadata.Values += int64(entries)
	c.locations = append(c.locations, format.PageLocation{CompressedPageSize: int32(len(header) + len(body)), FirstRowIndex: firstRow})
	c.definitions, c.repetitions, c.words, c.data = emptied(c.definitions), emptied(c.repetitions), emptied(c.words), emptied(c.data)
	return header, body
}

// emptied drops a buffer that an earlier page made far larger than this one needed, so that all stay near one page's size.
func emptied[T any](buffer []T) []T {
	if cap(buffer) > 4*len(buffer)+(16<<10) {
		return nil
	}
	return buffer[:0]
}

func (e *pageEncoder) appendLevels(levels []uint8, greatest int32) {
	if greatest > 0 {
		e.part = lo.Must((&rle.Encoding{BitWidth: bits.Len32(uint32(greatest))}).EncodeLevels(e.part, levels))
		e.page = append(binary.LittleEndian.AppendUint32(e.page, uint32(len(e.part))), e.part...)
	}
}

// appendValues picks the encoding from the values: a dictionary while they repeat, and else deltas for integers that those shorten.
// span is the number of bits between the least and the greatest integer.
func (c *chunkWriter) appendValues(e *pageEncoder, span int) format.Encoding {
	if c.settle(span) {
		width := max(1, bits.Len(uint(len(c.dictionary.words)-1)))
		e.part = lo.Must((&rle.Encoding{BitWidth: width}).EncodeInt32(e.part, c.dictionary.indexes))
		e.page, c.dictionary.indexes = append(append(e.page, byte(width)), e.part...), emptied(c.dictionary.indexes)
		return format.RLEDictionary
	}
	if c.isInteger() && len(c.words) > 0 {
		if c.Physical == format.Int64 {
			e.part = lo.Must(new(delta.BinaryPackedEncoding).EncodeInt64(e.part, c.words))
		} else {
			e.narrow = slices.Grow(e.narrow[:0], len(c.words))[:len(c.words)]
			for i, word := range c.words {
				e.narrow[i] = int32(word)
			}
			e.part = lo.Must(new(delta.BinaryPackedEncoding).EncodeInt32(e.part, e.narrow))
		}
		// Readers differ on deltas that overflow.
		if len(e.part) < len(c.words)*c.width()*7/8 && span < 8*c.width()-1 {
			e.page = append(e.page, e.part...)
			return format.DeltaBinaryPacked
		}
	}
	e.page = appendPlain(e.page, c.Column, c.words, c.data)
	return format.Plain
}

func appendPlain(dst []byte, c *Column, words []int64, data []byte) []byte {
	if c.isBytes() {
		return append(dst, data...)
	}
	for i, word := range words {
		switch {
		case c.Physical == format.Int64 || c.Physical == format.Double:
			dst = binary.LittleEndian.AppendUint64(dst, uint64(word))
		case c.Physical != format.Boolean:
			dst = binary.LittleEndian.AppendUint32(dst, uint32(word))
		case i%8 == 0:
			dst = append(dst, byte(word))
		default:
			dst[len(dst)-1] |= byte(word) << (i % 8)
		}
	}
	return dst
}

// seal compresses the encoder's page, and counts it in the chunk.
func (c *chunkWriter) seal(e *pageEncoder, h pageHeader, encoding format.Encoding) (header, body []byte) {
	body = e.compress(e.page)
	h.Size, h.Compressed, h.Checksum = int32(len(e.page)), int32(len(body)), thrift.New(int32(crc32.ChecksumIEEE(body)))
	header, m := encode(&h), &c.metadata
	m.Size, m.Compressed = m.Size+int64(len(header)+len(e.page)), m.Compressed+int64(len(header)+len(body))
	if !slices.Contains(m.Encodings, encoding) {
		m.Encodings = append(m.Encodings, encoding)
	}
	return header, body
}

func (c *chunkWriter) dictionaryPage(e *pageEncoder) (header, body []byte) {
	d := &c.dictionary
	e.page = appendPlain(e.page[:0], c.Column, d.words, d.data)
	return c.seal(e, pageHeader{
		Type:       format.DictionaryPage,
		Dictionary: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(d.words))}),
	}, format.Plain)
}
