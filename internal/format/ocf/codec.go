package ocf

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// codecHeap has the codecs that are read, and the heap that each takes beside its blocks.
func codecHeap(codec string) (int64, bool) {
	heap, ok := map[string]int64{"null": 0, "snappy": 0, "deflate": 256 << 10, "zstandard": 3 << 20, "bzip2": 4 << 20, "xz": 9 << 20}[codec]
	return heap, ok
}

// unpacker decompresses one block after another.
type unpacker struct {
	codec string
	// allow must grant the memory of a block.
	allow   func(size int) error
	block   []byte
	deflate io.ReadCloser
	zstd    *zstd.Decoder
}

func (u *unpacker) unpack(packed []byte) ([]byte, error) {
	switch u.codec {
	case "null":
		return packed, nil
	case "snappy":
		return u.unpackSnappy(packed)
	}
	source, err := u.open(bytes.NewReader(packed))
	for u.block = u.block[:0]; err == nil; {
		if len(u.block) == cap(u.block) {
			if err := u.allow(len(u.block)); err != nil {
				return nil, err
			}
			u.block = slices.Grow(u.block, max(blockSize, len(u.block)/2))
		}
		var n int
		n, err = source.Read(u.block[len(u.block):cap(u.block)])
		u.block = u.block[:len(u.block)+n]
	}
	if err != io.EOF || source == nil { //nolint:errorlint // A wrapped EOF is a cut-off block.
		return nil, damaged(err)
	}
	return u.block, nil
}

func (u *unpacker) open(packed io.Reader) (_ io.Reader, err error) {
	switch u.codec {
	case "bzip2":
		return bzip2.NewReader(packed), nil
	case "xz":
		source, err := xz.NewReader(packed)
		if err != nil {
			return nil, err
		}
		return source, nil
	case "deflate":
		if u.deflate == nil {
			u.deflate = flate.NewReader(nil)
		}
		return u.deflate, u.deflate.(flate.Resetter).Reset(packed, nil)
	}
	if u.zstd == nil {
		const maxWindow = 128 << 20 // As the reference decoder allows.
		u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
			zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
	}
	return u.zstd, u.zstd.Reset(packed)
}

func (u *unpacker) unpackSnappy(packed []byte) ([]byte, error) {
	end := max(0, len(packed)-crc32.Size)
	size, err := snappy.DecodedLen(packed[:end])
	if err != nil {
		return nil, damaged(err)
	} else if err := u.allow(size); err != nil {
		return nil, err
	} else if u.block, err = snappy.Decode(u.block[:cap(u.block)], packed[:end]); err != nil {
		return nil, damaged(err)
	} else if crc32.ChecksumIEEE(u.block) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, damaged(errors.New("a block's checksum is wrong"))
	}
	return u.block, nil
}

// codecNamed returns Avro's name for a compression that is written.
func codecNamed(name string) (string, error) {
	switch strings.ToLower(name) {
	case "", "snappy":
		return "snappy", nil
	case "none":
		return "null", nil
	case "gz", "deflate":
		return "deflate", nil
	case "zst", "zstd":
		return "zstandard", nil
	}
	return "", fmt.Errorf("the compression %q is not one of Avro's snappy, deflate, zst and none", name)
}

// packer compresses one block after another.
type packer struct {
	codec   string
	packed  []byte
	deflate *flate.Writer
	zstd    *zstd.Encoder
}

func (p *packer) pack(block []byte) (_ []byte, err error) {
	switch p.codec {
	case "null":
		return block, nil
	case "snappy":
		p.packed = binary.BigEndian.AppendUint32(snappy.Encode(p.packed[:cap(p.packed)], block), crc32.ChecksumIEEE(block))
	case "deflate":
		if p.deflate == nil {
			if p.deflate, err = flate.NewWriter(nil, flate.DefaultCompression); err != nil {
				return nil, err
			}
		}
		out := bytes.NewBuffer(p.packed[:0])
		p.deflate.Reset(out)
		_, err = p.deflate.Write(block)
		err = errors.Join(err, p.deflate.Close())
		p.packed = out.Bytes()
	default:
		if p.zstd == nil {
			p.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<17), zstd.WithZeroFrames(true))
			if err != nil {
				return nil, err
			}
		}
		p.packed = p.zstd.EncodeAll(block, p.packed[:0])
	}
	return p.packed, err
}
