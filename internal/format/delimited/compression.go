package delimited

import (
	"bufio"
	"bytes"
	stdbzip2 "compress/bzip2"
	"fmt"
	"io"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Compression is a way to compress whole files. The zero value is none.
type Compression struct {
	Extension string
	// The heap that one reader and one writer take. A zstd reader also needs its window.
	readHeap, writeHeap int64
	newReader           func(r io.Reader, maxWindow int64) (io.ReadCloser, error)
	newWriter           func() (compressor, error)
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
	zstdExtension = ".zst"
	readAhead     = 64 << 10
)

// CompressionNamed returns the compression with a name such as "gz", in any case.
func CompressionNamed(name string) (Compression, error) {
	switch strings.ToLower(name) {
	case "none", "":
		return Compression{}, nil
	case "gz", "gzip":
		return Compression{
			".gz", 256 << 10, 1280 << 10,
			func(r io.Reader, _ int64) (io.ReadCloser, error) {
				return gzip.NewReader(bufio.NewReaderSize(r, readAhead))
			},
			func() (compressor, error) { return resettable[*gzip.Writer]{gzip.NewWriter(nil)}, nil },
		}, nil
	case "bz2", "bz", "bzip2":
		return Compression{
			".bz2", 3700 << 10, 12 << 20,
			func(r io.Reader, _ int64) (io.ReadCloser, error) {
				return io.NopCloser(stdbzip2.NewReader(bufio.NewReaderSize(r, readAhead))), nil
			},
			func() (compressor, error) {
				w, err := bzip2.NewWriter(nil, &bzip2.WriterConfig{Level: bzip2.DefaultCompression})
				return bzip2Compressor{w}, err
			},
		}, nil
	case "zst", "zstd":
		return Compression{zstdExtension, 1 << 20, 3500 << 10, newZstdReader, func() (compressor, error) {
			w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
			return resettable[*zstd.Encoder]{w}, err
		}}, nil
	}
	return Compression{}, fmt.Errorf("the compression %q is not one of none, gz, bz2 and zst", name)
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
func zstdWindow(file io.ReaderAt) int64 {
	start := make([]byte, zstd.HeaderMaxSize)
	n, _ := file.ReadAt(start, 0) // The task that reads the file reports what is wrong with it.
	var header zstd.Header
	if header.Decode(start[:n]) != nil {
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

func (c Compression) open(file io.Reader, maxWindow int64) (io.ReadCloser, error) {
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
		return nil, fmt.Errorf("the file is damaged, or not what %s says: %w", c.Extension, err)
	}
	return reader, nil
}
