package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/gunzip"
	"github.com/mr2/mr2/internal/base/snappy"
)

// CheckCompression returns an error unless Options can name it.
func CheckCompression(name string) error {
	_, _, err := codecNamed(name)
	return err
}

func codecNamed(name string) (_ format.CompressionCodec, heap int64, _ error) {
	switch strings.ToLower(name) {
	case "", "snappy":
		return format.Snappy, 256 << 10, nil
	case "none":
		return format.Uncompressed, 0, nil
	case "gz", "gzip":
		return format.Gzip, 1280 << 10, nil
	case "zst", "zstd":
		return format.Zstd, 8 << 20, nil
	}
	return 0, 0, fmt.Errorf("the compression %q is not one of Parquet's snappy, none, gz and zst", name)
}

// compressor compresses pages one after another.
type compressor struct {
	codec format.CompressionCodec
	out   []byte
	gzip  *gzip.Writer
	zstd  *zstd.Encoder
}

// compress returns bytes that are valid until the next call.
func (c *compressor) compress(page []byte) []byte {
	switch c.codec {
	case format.Snappy:
		c.out = s2.EncodeSnappy(c.out[:cap(c.out)], page)
	case format.Gzip:
		if c.gzip == nil {
			c.gzip = gzip.NewWriter(nil)
		}
		out := bytes.NewBuffer(c.out[:0])
		c.gzip.Reset(out)
		lo.Must(c.gzip.Write(page)) // A buffer takes all.
		lo.Must0(c.gzip.Close())
		c.out = out.Bytes()
	case format.Zstd:
		if c.zstd == nil {
			c.zstd = lo.Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false),
				zstd.WithZeroFrames(true)))
		}
		c.out = c.zstd.EncodeAll(page, c.out[:0])
	default:
		return page
	}
	return c.out
}

type decompressor struct {
	gzip *gunzip.Reader
	zstd *zstd.Decoder
}

func checkCodec(codec format.CompressionCodec) error {
	if codec == format.LZO || codec < 0 || codec > format.Lz4Raw {
		return fmt.Errorf("the file is compressed with %s, which is not supported", codec)
	}
	return nil
}

// decompress fills all of page.
func (d *decompressor) decompress(codec format.CompressionCodec, page, compressed []byte) (err error) {
	n := 0
	switch {
	case len(page) == 0:
	case codec == format.Snappy:
		return snappy.Decode(page, compressed)
	case codec == format.Gzip:
		if d.gzip == nil {
			d.gzip = new(gunzip.Reader)
		}
		if err = d.gzip.Reset(bytes.NewReader(compressed)); err == nil {
			n, err = io.ReadFull(d.gzip, page)
		}
		if err == nil { // Its checksum comes last.
			_, err = io.Copy(io.Discard, io.LimitReader(d.gzip, 1))
		}
	case codec == format.Brotli:
		n, err = io.ReadFull(brotli.NewReader(bytes.NewReader(compressed)), page)
	case codec == format.Zstd:
		if d.zstd == nil {
			d.zstd = lo.Must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)))
		}
		var out []byte
		out, err = d.zstd.DecodeAll(compressed, page[:0:len(page)+padding])
		n = len(out)
	case codec == format.Lz4 && unframeHadoop(page, compressed):
		return nil
	case codec == format.Lz4 || codec == format.Lz4Raw:
		n, err = lz4.UncompressBlock(compressed, page)
	default:
		n = len(compressed)
		copy(page, compressed)
	}
	if err == nil && n != len(page) {
		err = errors.New("a page has another size than its header says")
	}
	return err
}

// unframeHadoop reports whether the older LZ4 codec has Hadoop's two lengths before each block. Nothing else in the file says.
func unframeHadoop(page, frames []byte) bool {
	for len(frames) >= 8 {
		size, compressed := int64(binary.BigEndian.Uint32(frames)), int64(binary.BigEndian.Uint32(frames[4:]))
		if frames = frames[8:]; size > int64(len(page)) || compressed > int64(len(frames)) {
			return false
		} else if n, err := lz4.UncompressBlock(frames[:compressed], page[:size]); err != nil || int64(n) != size {
			return false
		}
		page, frames = page[size:], frames[compressed:]
	}
	return len(page)+len(frames) == 0
}

func (d *decompressor) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
}
