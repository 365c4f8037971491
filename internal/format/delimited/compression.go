package delimited

import (
	"bufio"
	"bytes"
	stdbzip2 "compress/bzip2"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/samber/lo"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/mr2/mr2/internal/base/gunzip"
)

// Compression is a way to compress whole files. The zero value is none.
type Compression struct {
	Extension string
	// The heap that one reader and one writer take. A reader may also need a window.
	readHeap, writeHeap int64
	newReader           func(r io.Reader, maxWindow int64) (io.ReadCloser, error)
	newWriter           func() (compressor, error)
	// window, if set, returns the history that a file with this start needs.
	window func(start []byte) int64
}

// compressor is reused from file to file, because making one is costly.
type compressor interface {
	io.WriteCloser
	begin(w io.Writer) error
}

type resettable[W interface {
	io.WriteCloser
	Reset(io.Writer)
}] struct{ writer W }

func (r resettable[W]) Write(p []byte) (int, error) { return r.writer.Write(p) }
func (r resettable[W]) Close() error                { return r.writer.Close() }

func (r resettable[W]) begin(w io.Writer) error {
	r.writer.Reset(w)
	return nil
}

type bzip2Compressor struct{ *bzip2.Writer }

func (b bzip2Compressor) begin(w io.Writer) error { return b.Reset(w) }

const (
	zipExtension = ".zip"
	// magicSize is how much of a file shows that it is packed.
	magicSize = 512
	readAhead = 64 << 10
)

// CompressionNamed returns the compression with a name such as "gz", in any case.
func CompressionNamed(name string) (Compression, error) {
	switch strings.ToLower(name) {
	case "none", "":
		return Compression{}, nil
	case "gz", "gzip":
		return Compression{
			".gz", gunzip.Heap + aheadBuffers*aheadSize, 1280 << 10,
			func(r io.Reader, _ int64) (io.ReadCloser, error) {
				reader := new(gunzip.Reader)
				return io.NopCloser(reader), reader.Reset(r)
			},
			func() (compressor, error) { return resettable[*gzip.Writer]{gzip.NewWriter(nil)}, nil },
			nil,
		}, nil
	case "bz2", "bz", "bzip2":
		return Compression{
			".bz2", 3700<<10 + aheadBuffers*aheadSize, 12 << 20,
			func(r io.Reader, _ int64) (io.ReadCloser, error) {
				return io.NopCloser(stdbzip2.NewReader(bufio.NewReaderSize(r, readAhead))), nil
			},
			func() (compressor, error) {
				w, err := bzip2.NewWriter(nil, &bzip2.WriterConfig{Level: bzip2.DefaultCompression})
				return bzip2Compressor{w}, err
			},
			nil,
		}, nil
	case "zst", "zstd":
		return Compression{".zst", 1<<20 + aheadBuffers*aheadSize, 3500 << 10, newZstdReader, func() (compressor, error) {
			w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true),
				zstd.WithZeroFrames(true))
			return resettable[*zstd.Encoder]{w}, err
		}, zstdWindow}, nil
	case "xz":
		return Compression{".xz", 1<<20 + aheadBuffers*aheadSize, 12 << 20, func(r io.Reader, _ int64) (io.ReadCloser, error) {
			reader, err := xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(bufio.NewReaderSize(r, readAhead))
			return io.NopCloser(reader), err
		}, func() (compressor, error) { return new(xzCompressor), nil }, xzWindow}, nil
	case "lz4":
		return Compression{".lz4", 8<<20 + aheadBuffers*aheadSize, 1 << 20, func(r io.Reader, _ int64) (io.ReadCloser, error) {
			return io.NopCloser(lz4.NewReader(bufio.NewReaderSize(r, readAhead))), nil
		}, func() (compressor, error) {
			w := lz4.NewWriter(nil)
			return resettable[*lz4.Writer]{w}, w.Apply(lz4.BlockSizeOption(lz4.Block256Kb))
		}, nil}, nil
	case "zip":
		return Compression{Extension: zipExtension, readHeap: 1 << 20, window: func([]byte) int64 { return 0 }}, nil
	}
	return Compression{}, fmt.Errorf("the compression %q is not one of none, gz, bz2, zst, xz and lz4", name)
}

func newZstdReader(r io.Reader, maxWindow int64) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(bufio.NewReaderSize(r, readAhead),
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(maxWindow)))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// zstdWindow returns the history that a file's first frame needs, or 0.
func zstdWindow(start []byte) int64 {
	var header zstd.Header
	if header.Decode(start) != nil {
		return 0
	}
	if header.SingleSegment {
		return int64(min(header.FrameContentSize, 1<<50))
	}
	return int64(header.WindowSize)
}

// CompressionOf returns the compression that a path's extension names, and the path without it.
func CompressionOf(path string) (Compression, string) {
	dot := strings.LastIndexByte(path, '.')
	if c, err := CompressionNamed(path[dot+1:]); dot >= 0 && err == nil && c.Extension != "" {
		return c, path[:dot]
	}
	return Compression{}, path
}

func (c Compression) open(file io.Reader, maxWindow, size int64) (io.ReadCloser, error) {
	if c.newReader == nil {
		return io.NopCloser(file), nil
	}
	// Each format has a header even when it holds nothing, so an empty file was cut off.
	start := make([]byte, 1)
	_, err := io.ReadFull(file, start)
	if err != nil {
		return nil, fmt.Errorf("the file is damaged, cut off or unreadable: %w", err)
	}
	reader, err := c.newReader(io.MultiReader(bytes.NewReader(start), file), maxWindow)
	if err != nil {
		return nil, fmt.Errorf("the file is damaged, or not what %s says, in which case files.Decompress names its codec: %w",
			c.Extension, err)
	} else if size >= minAhead {
		return runAhead(reader), nil
	}
	return reader, nil
}

// CompressorNamed is CompressionNamed for writing.
func CompressorNamed(name string) (Compression, error) {
	c, err := CompressionNamed(name)
	if c.Extension == zipExtension {
		return Compression{}, errors.New("zip files are read, but not written")
	}
	return c, err
}

type xzCompressor struct{ *xz.Writer }

func (x *xzCompressor) begin(w io.Writer) (err error) {
	x.Writer, err = xz.WriterConfig{DictCap: 1 << 20}.NewWriter(w)
	return err
}

// xzWindow returns the dictionary size in the first block's LZMA2 filter.
func xzWindow(start []byte) int64 {
	const streamHeader, filter = 12, "\x21\x01"
	_, properties, _ := bytes.Cut(lo.Slice(start, streamHeader, 4*streamHeader), []byte(filter))
	size, _ := lzma.DecodeDictCap(lo.FirstOrEmpty(properties)) // The reader reports a bad one.
	return size
}

var (
	tarName = regexp.MustCompile(`(?i)\.(tar(\.(gz|bz2|xz|zst|lz4))?|tgz|tbz2|txz)$`)
	// A workbook is a zip file that starts with one of these members.
	workbookStart = regexp.MustCompile(`(?s)^PK\x03\x04.{1,26}(\[Content_Types]\.xml|_rels/|docProps/|xl/)`)
	errTar        = errors.New("it is a tar archive, which is not read: unpack it, or use zip")
)

// checkNotPacked returns an error if what should be text starts as a compressed file or an archive does.
func checkNotPacked(start []byte) error {
	const tarMagicAt = 257
	if len(start) > tarMagicAt && bytes.HasPrefix(start[tarMagicAt:], []byte("ustar")) && start[tarMagicAt-1] == 0 {
		return errTar
	}
	if workbookStart.Match(bytes.ToValidUTF8(start, []byte("?"))) {
		return errors.New("it is an Excel workbook, which excel.Read reads")
	} else if bytes.HasPrefix(start, []byte("Obj\x01")) {
		return errors.New("it is an Avro file, which avro.Read reads")
	}
	for name, magic := range map[string]string{
		"gzip":  "\x1f\x8b\x08",
		"zstd":  "\x28\xb5\x2f\xfd",
		"xz":    "\xfd7zXZ\x00",
		"lz4":   "\x04\x22\x4d\x18",
		"zip":   "PK\x03\x04",
		"bzip2": "BZh",
	} {
		if bytes.HasPrefix(start, []byte(magic)) && (name != "bzip2" || bytes.Index(start, []byte("1AY&SY")) == len("BZh9")) {
			return fmt.Errorf("it is %s data, which its name does not say: rename it, or give the option files.Decompress(%[1]q)", name)
		}
	}
	return nil
}
