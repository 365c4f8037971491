// Package parquet reads and writes Parquet, a page at a time. It takes the format's metadata and
// bit packing from parquet-go, and goes between pages and users' structs with nothing in between.
package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
)

// These are the parts of the format's structures that we use. The library's own require
// fields that valid files lack, and cannot tell an absent number from 0.
type (
	footer struct {
		Version      int32                  `thrift:"1,required"`
		Schema       []format.SchemaElement `thrift:"2,required"`
		Rows         int64                  `thrift:"3,required"`
		RowGroups    []rowGroup             `thrift:"4,required"`
		CreatedBy    string                 `thrift:"6,optional"`
		ColumnOrders []format.ColumnOrder   `thrift:"7,optional"`
	}
	rowGroup struct {
		Columns    []columnChunk `thrift:"1,required"`
		Size       int64         `thrift:"2,required"`
		Rows       int64         `thrift:"3,required"`
		Offset     int64         `thrift:"5,optional"`
		Compressed int64         `thrift:"6,optional"`
	}
	columnChunk struct {
		OtherFile       string        `thrift:"1,optional"`
		Offset          int64         `thrift:"2,optional,writezero"`
		Metadata        chunkMetadata `thrift:"3,optional"`
		OffsetIndexAt   int64         `thrift:"4,optional"`
		OffsetIndexSize int32         `thrift:"5,optional"`
		ColumnIndexAt   int64         `thrift:"6,optional"`
		ColumnIndexSize int32         `thrift:"7,optional"`
		Encrypted       []byte        `thrift:"9,optional"`
	}
	chunkMetadata struct {
		Physical     format.Type             `thrift:"1,required"`
		Encodings    []format.Encoding       `thrift:"2,required"`
		Path         []string                `thrift:"3,required"`
		Codec        format.CompressionCodec `thrift:"4,required"`
		Values       int64                   `thrift:"5,required"`
		Size         int64                   `thrift:"6,required"`
		Compressed   int64                   `thrift:"7,required"`
		DataAt       int64                   `thrift:"9,required"`
		DictionaryAt int64                   `thrift:"11,optional"`
		Statistics   statistics              `thrift:"12,optional"`
	}
	// statistics has no bounds if they are nil.
	statistics struct {
		Nulls    thrift.Null[int64] `thrift:"3,optional"`
		Greatest []byte             `thrift:"5,optional"`
		Least    []byte             `thrift:"6,optional"`
	}
	pageHeader struct {
		Type       format.PageType                          `thrift:"1,required"`
		Size       int32                                    `thrift:"2,required"`
		Compressed int32                                    `thrift:"3,required"`
		Checksum   thrift.Null[int32]                       `thrift:"4,optional"`
		Data       thrift.Null[dataHeader]                  `thrift:"5,optional"`
		Dictionary thrift.Null[format.DictionaryPageHeader] `thrift:"7,optional"`
		DataV2     thrift.Null[format.DataPageHeaderV2]     `thrift:"8,optional"`
	}
	dataHeader struct {
		Values             int32           `thrift:"1,required"`
		Encoding           format.Encoding `thrift:"2,required"`
		DefinitionEncoding format.Encoding `thrift:"3,required"`
		RepetitionEncoding format.Encoding `thrift:"4,required"`
	}
)

const magic = "PAR1"

// damaged describes a fault of the file rather than of one row.
func damaged(cause any) error { return fmt.Errorf("the file is damaged or cut off: %v", cause) }

// decode reads a structure, which then points into data, and returns its length.
// It walks it first, because the library allocates whatever lengths it claims.
func decode(data []byte, structure any, budget *pool.Pool) (size int, err error) {
	w := walker{reader: new(thrift.CompactProtocol).NewReaderFromBytes(data)}
	if err := w.walk(thrift.STRUCT, 0); err != nil {
		return 0, damaged(err)
	} else if w.memory > budget.Memory/2 {
		return 0, budget.CannotHold("a footer", w.memory)
	} else if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(data)).Decode(structure); err != nil {
		return 0, damaged(err)
	}
	return w.reader.BytesRead(), nil
}

type walker struct {
	reader thrift.Reader
	// memory is about what the lists take once decoded.
	memory int64
}

func (w *walker) walk(t thrift.Type, depth int) (err error) {
	const maxDepth, structSize, elementSize = 16, 256, 24
	switch {
	case depth > maxDepth:
		return errors.New("its metadata is nested too deeply")
	case t == thrift.STRUCT:
		for err == nil {
			var f thrift.Field
			if f, err = w.reader.ReadField(); err != nil || f.Type == thrift.STOP {
				return err
			} else if f.Type != thrift.TRUE && f.Type != thrift.FALSE { // Such a field is its own value.
				err = w.walk(f.Type, depth+1)
			}
		}
	case t == thrift.LIST || t == thrift.SET:
		var list thrift.List
		list, err = w.reader.ReadList()
		w.memory += elementSize * int64(list.Size)
		if list.Type == thrift.STRUCT {
			w.memory += structSize * int64(list.Size)
		}
		for i := int32(0); i < list.Size && err == nil; i++ {
			err = w.walk(list.Type, depth+1)
		}
	case t == thrift.BINARY:
		_, err = w.reader.ReadBytes()
	case t == thrift.DOUBLE:
		_, err = w.reader.ReadFloat64()
	case t == thrift.I16 || t == thrift.I32 || t == thrift.I64:
		_, err = w.reader.ReadInt64()
	case t == thrift.I8 || t == thrift.TRUE || t == thrift.FALSE:
		_, err = w.reader.ReadInt8()
	default:
		err = fmt.Errorf("its metadata has a value of the unknown type %d", t)
	}
	return err
}

func encode(structure any) []byte {
	return lo.Must(thrift.Marshal(new(thrift.CompactProtocol), structure))
}

// source is an open file.
type source struct {
	io.ReaderAt
	size   int64
	budget *pool.Pool
}

func (s *source) readFull(into []byte, at int64) error {
	if at < 0 || int64(len(into)) > s.size-at {
		return damaged("a part of it lies past its end")
	} else if n, err := s.ReadAt(into, at); n < len(into) {
		return fmt.Errorf("the file is damaged, cut off or unreadable: %w", err)
	}
	return nil
}

func (s *source) readStructure(at, size int64, structure any) error {
	if size < 0 || size > s.size {
		return damaged("a part of it lies past its end")
	} else if size > s.budget.Memory/2 {
		return s.budget.CannotHold("a footer", size)
	}
	data := make([]byte, size)
	if err := s.readFull(data, at); err != nil {
		return err
	}
	_, err := decode(data, structure, s.budget)
	return err
}

func (s *source) readFooter() (f *footer, root *Column, err error) {
	tail := make([]byte, min(s.size, 8))
	if err := s.readFull(tail, s.size-int64(len(tail))); err != nil {
		return nil, nil, err
	} else if bytes.HasSuffix(tail, []byte("PARE")) {
		return nil, nil, errors.New("the file is encrypted, which is not supported")
	} else if len(tail) < 8 || string(tail[4:]) != magic {
		return nil, nil, damaged("it does not end as Parquet does")
	}
	f, size := new(footer), int64(binary.LittleEndian.Uint32(tail))
	if err := s.readStructure(s.size-8-size, size, f); err != nil {
		return nil, nil, err
	}
	tree := treeBuilder{rest: f.Schema}
	if root, err = tree.next(nil, 0); err != nil {
		return nil, nil, err
	}
	var rows int64
	for _, group := range f.RowGroups {
		if rows += group.Rows; group.Rows < 0 || rows < 0 || len(group.Columns) != tree.leaves {
			return nil, nil, damaged("a row group does not fit the schema")
		}
	}
	return f, root, nil
}
