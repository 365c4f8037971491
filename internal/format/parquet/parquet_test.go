package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/internal/testing/typegen"
)

func TestMain(m *testing.M) { Main(m, "250") }

func write(t T, job *task.Job, path, compression string, rows []reflect.Value) []byte {
	file, err := typegen.Write(job, rows, false, func(columns []dataset.Column) (dataset.Format, error) {
		return NewFormat(Options{Compression: compression, DecimalScale: DefaultDecimalScale}, columns)
	})
	OK(t, errors.Join(err, os.WriteFile(path, file, 0o666)))
	return file
}

func valuesOf[Row any](rows []Row) []reflect.Value {
	return lo.Times(len(rows), func(i int) reflect.Value { return reflect.ValueOf(rows).Index(i) })
}

func TestRandomTypesComeBack(t *testing.T) {
	job, path := NewJob(t, 128<<20), filepath.Join(t.TempDir(), "rows")
	rapid.Check(t, func(t *rapid.T) {
		row := typegen.Options{}.Struct(t, 3)
		rows, want := typegen.Rows(t, row)
		write(t, job, path, rapid.SampledFrom([]string{"snappy", "none", "gz", "zst"}).Draw(t, "compression"), rows)
		got, err := typegen.Read(job, path, row, Reader{})
		OK(t, err)
		Equal(t, got, want, typegen.Comparing())
	})
}

type mixed struct {
	N    int64
	Rare *string
	Tags []int16
	Wide float64
}

// manyRows has several pages, and a dictionary that fills up.
func manyRows(n int) []mixed {
	return lo.Times(n, func(i int) (m mixed) {
		m.N, m.Wide, m.Tags = int64(i), math.Sqrt(float64(i)), make([]int16, i%4)
		if i%3 > 0 {
			m.Rare = new(fmt.Sprintf("%030d", i*(i/30_000)))
		}
		return m
	})
}

func TestAnySplitOfARowGroupGivesItsRows(t *testing.T) {
	job, path, want := NewJob(t, 64<<20), filepath.Join(t.TempDir(), "rows"), manyRows(100_000)
	file := write(t, job, path, "snappy", valuesOf(want))
	// The second has no index of its pages, and the third too little memory for a page of each column.
	unindexed := edited(t, job, file, func(f *footer) {
		for i := range f.RowGroups[0].Columns {
			f.RowGroups[0].Columns[i].OffsetIndexSize = 0
		}
	})
	for _, c := range []lo.Tuple2[*task.Job, string]{{A: job, B: path}, {A: job, B: unindexed}, {A: NewJob(t, 28<<20), B: path}} {
		c.A.SplitSize = 1
		got, err := typegen.Read(c.A, c.B, reflect.TypeFor[mixed](), Reader{})
		OK(t, err)
		Equal(t, reflect.DeepEqual(got, lo.ToAnySlice(want)), true)
	}
	job.ForceSpills = true
	Equal(t, bytes.Equal(write(t, job, path, "snappy", valuesOf(want)), file), true)
}

func TestRowGroupsAreSharedEvenlyAmongSplits(t *testing.T) {
	c := &cutter{source: source{budget: NewJob(t, 64<<20).Pool}, splitSize: 16 << 20}
	for i := range int64(13) {
		c.spans = append(c.spans, sizedSpan{Span: Span{GroupStart: 10 * i, Rows: 10}, size: 3 << 20})
	}
	rows := lo.Map(c.pieces(), func(p RowGroups, _ int) [2]int64 { return [2]int64{p.FirstRow, p.Rows} })
	Equal(t, rows, [][2]int64{{0, 30}, {30, 30}, {60, 40}, {100, 30}})
}

// edited returns the path of a copy of a file with another footer.
func edited(t *testing.T, job *task.Job, file []byte, edit func(*footer)) string {
	f, _, err := (&source{bytes.NewReader(file), int64(len(file)), job.Pool}).readFooter()
	OK(t, err)
	edit(f)
	return File(t, "edited", string(file)+string(encode(f))+string(binary.LittleEndian.AppendUint32(nil, uint32(len(encode(f)))))+magic)
}

func TestOlderLayoutsOfLists(t *testing.T) {
	type point struct{ X int32 }
	type row struct {
		Numbers [2]int32
		Points  [1]point
	}
	job, want := NewJob(t, 64<<20), []row{{[2]int32{1, 2}, [1]point{{3}}}}
	file := write(t, job, filepath.Join(t.TempDir(), "rows"), "none", valuesOf(want))
	for _, wrapper := range []string{"", "array", "Points_tuple"} {
		path := edited(t, job, file, func(f *footer) { // Two levels, or one, have the same levels as three.
			s := f.Schema
			s[3].RepetitionType, s[5].Name = s[2].RepetitionType, cmp.Or(wrapper, "Points")
			f.Schema = []format.SchemaElement{s[0], s[1], s[3], s[4], s[5], s[7]}
			if wrapper == "" {
				s[3].Name = "Numbers"
				f.Schema = []format.SchemaElement{s[0], s[3], s[5], s[7]}
			}
		})
		got, err := typegen.Read(job, path, reflect.TypeFor[row](), Reader{})
		Equal(t, []any{got, err}, []any{lo.ToAnySlice(want), nil})
		Equal(t, lo.Must(DescribeAll(job, lo.Must(dataset.List(job, []string{path})), false)).
			String(), "Numbers:array<int>,Points:array<struct<X:int>>")
	}
}

// page returns a file of one optional column with one page, which has no checksum.
func page(t *testing.T, c Column, codec format.CompressionCodec, h pageHeader, body []byte) string {
	c.Name, c.Repetition, h.Compressed = "x", format.Optional, int32(len(body))
	h.Size = cmp.Or(h.Size, h.Compressed)
	rows, data := int64(max(h.Data.V.Values, h.DataV2.V.NumValues)), append(encode(&h), body...)
	chunk := columnChunk{Metadata: chunkMetadata{Codec: codec, Values: rows, Compressed: int64(len(data)), DataAt: 4}}
	f := encode(&footer{
		Schema:    []format.SchemaElement{elementOf(new(Column), 1), elementOf(&c, 0)},
		RowGroups: []rowGroup{{Columns: []columnChunk{chunk}, Rows: rows}},
	})
	return File(t, "page", magic+string(data)+string(f)+string(binary.LittleEndian.AppendUint32(nil, uint32(len(f))))+magic)
}

func TestRareTypesEncodingsAndCodecs(t *testing.T) {
	job := NewJob(t, 64<<20)
	v1 := func(encoding format.Encoding, size int) pageHeader {
		return pageHeader{Size: int32(size), Data: thrift.New(dataHeader{2, encoding, format.RLE, format.RLE})}
	}
	const twoValues = "\x02\x00\x00\x00\x04\x01"
	halves := []byte(twoValues + "\x00\x3C\x01\x80")
	block := append([]byte{byte(len(halves)) << 4}, halves...) // LZ4's literals.
	prefixed := lo.Must(new(delta.ByteArrayEncoding).EncodeByteArray(nil, []byte("abcabd"), []uint32{0, 3, 6}))
	half := Column{Physical: format.FixedLenByteArray, Stored: schema.Stored{Length: 2}, Meaning: float16Meaning}
	empty := format.DataPageHeaderV2{NumValues: 1, NumNulls: 1, NumRows: 1, DefinitionLevelsByteLength: 2}
	check := func(path string, want ...any) {
		t.Helper()
		got, err := typegen.Read(job, path, reflect.TypeOf(want[0]), Reader{})
		Equal(t, []any{got, err}, []any{want, nil})
	}
	check(page(t, half, format.Lz4, v1(format.Plain, len(halves)), block), 1.0, -0x1p-24)
	check(page(t, half, format.Lz4, v1(format.Plain, len(halves)),
		append([]byte{0, 0, 0, byte(len(halves)), 0, 0, 0, byte(len(block))}, block...)), 1.0, -0x1p-24)
	check(page(t, Column{Physical: format.ByteArray}, 0, v1(format.DeltaByteArray, 0), append([]byte(twoValues), prefixed...)), "abc",
		"abd")
	check(page(t, Column{Physical: format.Boolean}, 0, v1(format.RLE, 0), []byte(twoValues+"\x02\x00\x00\x00\x03\x01")), true, false)
	check(page(t, Column{Physical: format.Int32, Meaning: nullMeaning}, format.Snappy,
		pageHeader{Type: format.DataPageV2, DataV2: thrift.New(empty)}, []byte{2, 0}), map[string]int(nil))
	_, err := typegen.Read(job, page(t, half, format.LZO, v1(format.Plain, 0), halves), reflect.TypeFor[float64](), Reader{})
	Fails(t, err, "LZO, which is not supported")
	Equal(t, strings.Contains(err.Error(), "damaged"), false)
}

func TestHalvesComeBack(t *testing.T) {
	for half := 0; half < 1<<16; half += 7 {
		if back, exact := toHalf(fromHalf(uint16(half))); !exact || int(back) != half && !math.IsNaN(fromHalf(uint16(half))) {
			t.Fatalf("%x came back as %x", half, back)
		}
	}
}

// FuzzDamage changes a file whose pages have no checksum to give it away.
func FuzzDamage(f *testing.F) {
	job, path := NewJob(f, 32<<20), filepath.Join(f.TempDir(), "rows")
	file := write(f, job, path, "none", valuesOf(manyRows(40)))
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		f.Add(uint16(random.IntN(len(file))), []byte{byte(random.Uint32())})
	}
	f.Fuzz(func(t *testing.T, at uint16, damage []byte) {
		damaged := bytes.Clone(file)
		copy(damaged[int(at)%len(file):], damage)
		OK(t, os.WriteFile(path, withoutChecksums(damaged, file, job), 0o666))
		if rows, err := typegen.Read(job, path, reflect.TypeFor[mixed](), Reader{}); err == nil && len(rows) > 0 && len(rows) != 40 {
			t.Errorf("%d rows and no error", len(rows))
		}
	})
}

// withoutChecksums makes each page's checksum 0, which stands for none.
func withoutChecksums(damaged, original []byte, job *task.Job) []byte {
	end := len(original) - 8 - int(binary.LittleEndian.Uint32(original[len(original)-8:]))
	for at := len(magic); at < end; {
		var h pageHeader
		size := lo.Must(decode(original[at:], &h, job.Pool))
		start := at + len(encode(&pageHeader{Type: h.Type, Size: h.Size, Compressed: h.Compressed})) // After the field's own byte.
		for i := start; original[i] >= 0x80; i++ {
			damaged[i], damaged[i+1] = 0x80, 0
		}
		at += size + int(h.Compressed)
	}
	return damaged
}
