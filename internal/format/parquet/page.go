package parquet

import (
	"hash/crc32"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/task"
)

// reading is what the leaves of one task share.
type reading struct {
	source
	decompressor
	task       *task.Task
	compressed buffer
	bytesRead  *int64
	// room is what the task has left for pages.
	room []byte
}

// failure carries an error out of the decoders, whose loops have no other way to leave.
type failure struct{ err error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// guard returns the failure of work. Any other panic comes of bytes that are not what they claim.
func guard(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.err
		default:
			err = damaged(cause)
		}
	}()
	work()
	return nil
}

func (r *reading) allow(size int64) {
	if size < 0 {
		panic("a page has a negative size")
	} else if size > min(r.budget.Memory/2, math.MaxInt32) {
		must(r.budget.CannotHold("a page", size))
	}
}

// buffer holds one page at a time. A large one lies outside the heap, where it does not let as much garbage gather.
type buffer struct {
	bytes    []byte
	isMapped bool
}

const minMapped = 256 << 10

// take returns size bytes, aligned for words, with padding behind them. What it held is gone.
func (b *buffer) take(r *reading, size int64) []byte {
	r.allow(size)
	if size+padding > int64(len(b.bytes)) {
		b.free()
		if grown := grownSize(size); grown < minMapped {
			b.bytes = make([]byte, grown)
		} else {
			mapped, err := memory.Map(grown, false)
			must(err)
			b.bytes, b.isMapped = mapped, true
		}
	}
	return b.bytes[:size]
}

func grownSize(size int64) int { return int(size+size/8+padding+7) &^ 7 }

// takeLasting is take for a buffer that is used until the task ends. It starts in the task's room.
func (b *buffer) takeLasting(r *reading, size int64) []byte {
	r.allow(size)
	if grown := grownSize(size); size+padding > int64(len(b.bytes)) && grown <= len(r.room) {
		b.free()
		b.bytes, r.room = r.room[:grown:grown], r.room[grown:]
	}
	return b.take(r, size)
}

func (b *buffer) takeWords(r *reading, n int) []int64 { return memory.As[int64](b.take(r, 8*int64(n))) }

func (b *buffer) free() {
	if b.isMapped {
		memory.Unmap(b.bytes)
	}
	*b = buffer{}
}

// Chunk says where one column of one row group lies. It is plain data.
type Chunk struct {
	Start, End int64
	Codec      format.CompressionCodec
	// If Resume is set, the pages from Data to there hold Passed rows that nobody wants.
	Data, Resume, Passed int64
}

// pages reads a chunk's pages in turn.
type pages struct {
	*reading
	Chunk
	// ahead was read with the last page, and ends at Start.
	ahead []byte
}

// headerGuess is enough for a page's header, unless that has long statistics.
const headerGuess = 128

// readOn appends the chunk's next bytes to data, which has room for them.
func (p *pages) readOn(data []byte, n int64) []byte {
	end := len(data) + int(min(n, p.End-p.Start))
	must(p.readFull(data[len(data):end], p.Start))
	p.Start, *p.bytesRead = p.Start+int64(end-len(data)), *p.bytesRead+int64(end-len(data))
	return data[:end]
}

// nextHeader reports false at the end of the chunk.
func (p *pages) nextHeader(header *pageHeader) bool {
	if p.Resume != 0 && p.Start-int64(len(p.ahead)) == p.Data {
		p.Start, p.ahead, p.Resume = p.Resume, p.ahead[:0], 0
	}
	for want := int64(headerGuess); len(p.ahead) > 0 || p.Start < p.End; want *= 8 {
		p.allow(want)
		if int64(len(p.ahead)) < want {
			p.ahead = p.readOn(slices.Grow(p.ahead, int(min(want, p.End-p.Start))), want-int64(len(p.ahead)))
		}
		*header = pageHeader{}
		size, err := decode(p.ahead, header, p.budget)
		if err == nil {
			if p.ahead = p.ahead[size:]; header.Compressed < 0 || int64(header.Compressed) > int64(len(p.ahead))+p.End-p.Start {
				panic("a page lies outside its column")
			}
			return true
		} else if p.Start == p.End || want >= maxHeader {
			must(err)
		}
	}
	return false
}

const maxHeader = 16 << 20

func (p *pages) skipBody(header *pageHeader) {
	inHand := min(len(p.ahead), int(header.Compressed))
	p.ahead, p.Start = p.ahead[inHand:], p.Start+int64(int(header.Compressed)-inHand)
}

// readBody returns the page, uncompressed.
func (p *pages) readBody(header *pageHeader, take func(*reading, int64) []byte) []byte {
	size := int(header.Compressed)
	stored := append(p.compressed.takeLasting(p.reading, int64(max(size, len(p.ahead))+headerGuess))[:0], p.ahead...)
	stored = p.readOn(stored, int64(max(0, size+headerGuess-len(stored))))
	stored, p.ahead = stored[:size], append(p.ahead[:0], stored[size:]...)
	if header.Checksum.Valid && header.Checksum.V != 0 && crc32.ChecksumIEEE(stored) != uint32(header.Checksum.V) {
		panic("a page has the wrong checksum")
	}
	page, levels, codec := take(p.reading, int64(header.Size)), 0, p.Codec
	v2 := &header.DataV2.V
	if header.Type == format.DataPageV2 {
		levels = copy(page, stored[:v2.RepetitionLevelsByteLength+v2.DefinitionLevelsByteLength])
		if v2.IsCompressed == thrift.New(false) {
			codec = format.Uncompressed
		}
	}
	if err := p.decompress(codec, page[levels:], stored[levels:]); err != nil {
		panic(err)
	}
	must(p.task.Poll())
	return page
}
