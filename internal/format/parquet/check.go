package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mr2/mr2/internal/base/pool"
)

// valueSize is about what one value of a page takes once it is decoded, beside its own bytes.
const valueSize = 4

// checkFooter walks the footer without keeping anything, because the library allocates whatever lengths it claims.
func checkFooter(file io.ReaderAt, size int64, budget *pool.Pool) error {
	var tail [8]byte
	if _, err := file.ReadAt(tail[:], max(0, size-8)); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) != "PAR1" || length > size-8 {
		return &damage{errors.New("it does not end as unencrypted Parquet does")}
	} else if length > budget.Memory/2 {
		return budget.CannotHold("a footer", length)
	}
	footer := make([]byte, length)
	if _, err := file.ReadAt(footer, size-8-length); err != nil {
		return err
	}
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(footer)).Decode(&struct{}{}); err != nil {
		return &damage{err}
	}
	return nil
}

// checkPages reads a column chunk's page headers, because the library allocates whatever they claim.
func checkPages(file io.ReaderAt, fileSize int64, chunk *format.ColumnMetaData, budget *pool.Pool) error {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		start = chunk.DictionaryPageOffset
	}
	if start < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > fileSize-start {
		return &damage{errors.New("a column lies outside it")}
	}
	buffered := bufio.NewReaderSize(nil, 256)
	for end := start + chunk.TotalCompressedSize; start < end; {
		var header format.PageHeader
		rest := io.NewSectionReader(file, start, end-start)
		buffered.Reset(rest)
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered)).Decode(&header); err != nil {
			return &damage{err}
		}
		values := int64(max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues, header.DictionaryPageHeader.V.NumValues))
		read, _ := rest.Seek(0, io.SeekCurrent)
		start += read - int64(buffered.Buffered()) + int64(header.CompressedPageSize)
		if min(header.CompressedPageSize, header.UncompressedPageSize) < 0 || start > end {
			return &damage{errors.New("a page lies outside its column")}
		}
		if size := max(int64(header.UncompressedPageSize), valueSize*values); size > budget.Memory/2 {
			return budget.CannotHold("a page", size)
		}
	}
	return nil
}

// guarded takes the library's panic on a file that it did not expect for damage.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &damage{fmt.Errorf("%v", cause)}
		}
	}()
	return call()
}
