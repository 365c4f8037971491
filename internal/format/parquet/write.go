package parquet

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Sizes are fixed, so that a file's bytes do not depend on the budget.
const (
	rowGroupBytes = 4 << 20
	pageBytes     = 64 << 10
	batchValues   = 2048
	batchBytes    = 128 << 10
)

// Options say how files are written.
type Options struct {
	// Compression is snappy if empty.
	Compression  string
	DecimalScale int
}

// fastSnappy writes the same format three times as fast as the library's setting, and a little larger.
type fastSnappy struct{ compress.Codec }

func (fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// CheckCompression returns an error unless Options can name it.
func CheckCompression(name string) error {
	_, _, err := codecNamed(name)
	return err
}

func codecNamed(name string) (_ compress.Codec, heap int64, _ error) {
	switch strings.ToLower(name) {
	case "", "snappy":
		return fastSnappy{&parquet.Snappy}, 256 << 10, nil
	case "none":
		return &parquet.Uncompressed, 0, nil
	case "gz", "gzip":
		return &parquet.Gzip, 1280 << 10, nil
	case "zst", "zstd":
		return &parquet.Zstd, 8 << 20, nil
	}
	return nil, 0, fmt.Errorf("the compression %q is not one of Parquet's snappy, none, gz and zst", name)
}

// NewFormat returns the format that writes these columns.
func NewFormat(options Options, columns []dataset.Column) (dataset.Format, error) {
	root, err := groupOf(lo.Map(columns, func(c dataset.Column, _ int) schema.Field { return c.Field }), options.DecimalScale)
	compression, heap, codecErr := codecNamed(options.Compression)
	if options.DecimalScale < 0 || options.DecimalScale > DecimalPrecision {
		err = fmt.Errorf("the decimal scale %d is not between 0 and %d", options.DecimalScale, DecimalPrecision)
	}
	if err = errors.Join(err, codecErr, dataset.DistinctNames(columns)); err != nil {
		return dataset.Format{}, err
	}
	declared := parquet.NewSchema("row", root)
	leaves := len(declared.Columns())
	// Pages are buffered until they are full or the row group ends.
	heap += rowGroupBytes*3/2 + min(int64(leaves)*2*pageBytes, 2*rowGroupBytes)
	return dataset.Format{Need: pool.Need{Heap: heap}, NewEncoder: func(t *task.Task) dataset.Encoder {
		return &encoder{task: t, columns: columns, scale: int32(options.DecimalScale), values: make([][]parquet.Value, leaves), options: []parquet.WriterOption{
			declared, parquet.Compression(compression), parquet.PageBufferSize(min(pageBytes, max(1<<10, rowGroupBytes/leaves))),
			parquet.DataPageVersion(1), parquet.CreatedBy("mr2", "1", ""),
		}}
	}}, nil
}

type encoder struct {
	task    *task.Task
	columns []dataset.Column
	scale   int32
	options []parquet.WriterOption
	writer  *parquet.GenericWriter[any]

	// values holds the batch, by leaf column; leaf is the next one to be given a value.
	values             [][]parquet.Value
	leaf               int
	count, size, group int
}

func (e *encoder) Begin(file io.Writer) error {
	if e.group = 0; e.writer == nil {
		e.writer = parquet.NewGenericWriter[any](file, e.options...)
	} else {
		e.writer.Reset(file)
	}
	return nil
}

func (e *encoder) Write(row *dataset.Bases) error {
	e.leaf = 0
	for i := range e.columns {
		c := &e.columns[i]
		if e.addQuickly(c.Type, c.In(row)) {
			continue
		}
		if err := e.shred(c.Type, c.In(row), levels{}); err != nil {
			return text.InColumn(c.Name, err)
		}
	}
	if e.count < batchValues && e.size < batchBytes {
		return nil
	}
	if e.size > rowGroupBytes {
		if err := e.task.AllowRecord(e.size); err != nil {
			return err
		}
	}
	if err := e.flush(); err != nil || e.group < rowGroupBytes {
		return err
	}
	e.group = 0
	return e.writer.Flush()
}

func (e *encoder) flush() error {
	for i, column := range e.writer.ColumnWriters() {
		if _, err := column.WriteRowValues(e.values[i]); err != nil {
			return err
		}
		clear(e.values[i])
		e.values[i] = e.values[i][:0]
	}
	e.group, e.count, e.size = e.group+e.size, 0, 0
	return nil
}

func (e *encoder) End() error {
	if e.count > 0 {
		if err := e.flush(); err != nil {
			return err
		}
	}
	return e.writer.Close()
}

// levels place a value among nested ones: how many optional or repeated
// ancestors are present, at which depth it starts a new element, and its own depth.
type levels struct{ definition, repetition, depth int }

func (e *encoder) add(v parquet.Value, at levels, size int) {
	e.values[e.leaf] = append(e.values[e.leaf], v.Level(at.repetition, at.definition, e.leaf))
	e.leaf, e.count, e.size = e.leaf+1, e.count+1, e.size+size+8
}

// addQuickly takes a column's integer or string, and leaves all else to shred.
func (e *encoder) addQuickly(t *schema.Type, r schema.Ref) bool {
	var v parquet.Value
	switch {
	case t.Fast == schema.FastInt64:
		v = parquet.Int64Value(*schema.At[int64](r))
	case t.Fast == schema.NotFast || t.IsNull(r):
		return false
	case t.Fast == schema.FastInt64Cell:
		v = parquet.Int64Value(schema.Scalar[int64](schema.At[schema.Cell](r)))
	case utf8.ValidString(r.Text()):
		v, e.size = parquet.ByteArrayValue(schema.ViewBytes(r.Text())), e.size+len(r.Text())
	default:
		return false
	}
	definition := 0
	if t.Kind == schema.Nullable {
		definition = 1
	}
	e.values[e.leaf] = append(e.values[e.leaf], v.Level(0, definition, e.leaf))
	e.leaf, e.count, e.size = e.leaf+1, e.count+1, e.size+8
	return true
}

func (e *encoder) addNulls(t *schema.Type, at levels) {
	for range leavesOf(t) {
		e.add(parquet.NullValue(), at, 0)
	}
}

func (e *encoder) shred(t *schema.Type, r schema.Ref, at levels) error {
	if t.IsNull(r) {
		e.addNulls(t, at)
		return nil
	} else if t.AllowsNull() {
		at.definition++
	}
	switch t, r, _ = t.Deref(r); t.Kind {
	case schema.Struct:
		for _, f := range t.Fields {
			if err := e.shred(f.Type, r.Add(f.Offset), at); err != nil {
				return text.InColumn(f.Name, err)
			}
		}
		return nil
	case schema.Array, schema.Slice:
		return e.shredEach(t, t.Len(r), at, func(i int, at levels) error { return e.shred(t.Elem, t.Index(r, i), at) })
	case schema.Map:
		entries := t.Entries(r)
		return e.shredEach(t, len(entries), at, func(i int, at levels) error {
			return errors.Join(e.shred(t.Key, entries[i].Key, at), e.shred(t.Elem, entries[i].Value, at))
		})
	}
	v, size, err := e.valueOf(t, r)
	e.add(v, at, size)
	return err
}

func (e *encoder) shredEach(t *schema.Type, n int, at levels, element func(int, levels) error) error {
	if n == 0 {
		e.addNulls(t, at)
	}
	first, inside := e.leaf, levels{at.definition + 1, at.repetition, at.depth + 1}
	for i := range n {
		e.leaf = first
		if err := element(i, inside); err != nil {
			return err
		}
		inside.repetition = inside.depth
	}
	return nil
}

func (e *encoder) valueOf(t *schema.Type, r schema.Ref) (_ parquet.Value, size int, err error) {
	switch t.Kind {
	case schema.Bool:
		return parquet.BooleanValue(*r.Bool()), 0, nil
	case schema.Int, schema.Uint:
		bits := t.Int(r)
		if t.Kind == schema.Uint {
			bits = int64(t.Uint(r))
		}
		if t.Size < 8 {
			return parquet.Int32Value(int32(bits)), 0, nil
		}
		return parquet.Int64Value(bits), 0, nil
	case schema.Float:
		if t.Size == 4 {
			return parquet.FloatValue(*schema.At[float32](r)), 0, nil
		}
		return parquet.DoubleValue(t.Float(r)), 0, nil
	case schema.String:
		bytes := schema.ViewBytes(r.Text())
		if !utf8.Valid(bytes) {
			err = fmt.Errorf("%s is not valid UTF-8, which a Parquet string cannot hold", text.Quote(bytes))
		}
		return parquet.ByteArrayValue(bytes), len(bytes), err
	case schema.Bytes:
		return parquet.ByteArrayValue(e.task.Arena.Bytes(*r.Bytes())), len(*r.Bytes()), nil
	case schema.Time:
		instant := *r.Time()
		if !time.UnixMicro(instant.UnixMicro()).Equal(instant) {
			err = fmt.Errorf("%s does not fit a timestamp in microseconds; round it with Truncate(time.Microsecond)", instant.Format(time.RFC3339Nano))
		}
		return parquet.Int64Value(instant.UnixMicro()), 0, err
	}
	bytes, err := unscaled(*r.Decimal(), e.scale)
	return parquet.FixedLenByteArrayValue(bytes), decimalBytes, err
}

// unscaled returns a decimal's digits at a scale, in two's complement.
func unscaled(d decimal.Decimal, scale int32) ([]byte, error) {
	bytes := make([]byte, decimalBytes)
	if exponent := d.Exponent(); exponent < -text.MaxDecimalDigits || exponent > text.MaxDecimalDigits {
		return bytes, fmt.Errorf("a decimal's exponent of %d is past the limit of %d", exponent, text.MaxDecimalDigits)
	}
	shifted := d.Shift(scale)
	if !shifted.IsInteger() || shifted.Abs().Cmp(decimal.New(1, DecimalPrecision)) >= 0 {
		return bytes, fmt.Errorf("%s does not fit DECIMAL(%d,%d)", d, DecimalPrecision, scale)
	}
	digits := shifted.BigInt()
	if digits.Sign() < 0 {
		digits.Add(digits, new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes))
	}
	return digits.FillBytes(bytes), nil
}
