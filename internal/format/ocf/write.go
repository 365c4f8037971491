package ocf

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/task"
)

// Options say how files are written.
type Options struct {
	Compression  string
	DecimalScale int
	TimeUnit     time.Duration
	RoundTimes   bool
	Style        text.Style
}

// NewFormat returns the format of files with these columns.
func NewFormat(options Options, columns []dataset.Column) (dataset.Format, error) {
	codec, err := codecNamed(options.Compression)
	if err = cmp.Or(err, dataset.DistinctNames(columns)); err != nil {
		return dataset.Format{}, err
	} else if len(columns) == 0 {
		return dataset.Format{}, errors.New("the rows have no columns")
	}
	compile := func() (any, []encode, error) { return (&compiler{Options: options}).record(dataset.FieldsOf(columns)) }
	tree, _, err := compile()
	if err != nil {
		return dataset.Format{}, err
	}
	schemaJSON, err := json.Marshal(tree)
	heap := map[string]int64{"deflate": 1 << 20, "zstandard": 3 << 20}[codec]
	return dataset.Format{Need: pool.Need{Heap: heap + 8*blockSize}, NewEncoder: func(*task.Step) dataset.Encoder {
		_, encoders, _ := compile() // It has succeeded once. Each task needs its own, for their buffers.
		return &writer{packer: packer{codec: codec}, schema: schemaJSON, columns: columns, encoders: encoders}
	}}, err
}

type writer struct {
	packer
	schema   []byte
	columns  []dataset.Column
	encoders []encode

	file          io.Writer
	marker, block []byte
	rows          int64
}

func (w *writer) Begin(file io.Writer) error {
	w.file, w.marker = file, nil
	return nil
}

// writeHeader takes the marker from the first block. A random one would give the same rows other bytes,
// and a fixed one would be inside any row that holds another such file.
func (w *writer) writeHeader() error {
	start := binary.AppendVarint([]byte(magic), 2)
	for _, part := range [][]byte{[]byte("avro.codec"), []byte(w.codec), []byte("avro.schema"), w.schema} {
		start = appendBytes(start, part)
	}
	digest := sha256.Sum256(w.block)
	w.marker = digest[:markerSize]
	_, err := w.file.Write(slices.Concat(start, []byte{0}, w.marker))
	return err
}

func (w *writer) Write(row *dataset.Bases) (err error) {
	for i := range w.columns {
		if w.block, err = w.encoders[i](w.block, w.columns[i].In(row)); err != nil {
			return text.InColumn(w.columns[i].Name, err)
		}
	}
	w.rows++
	if len(w.block) < blockSize {
		return nil
	}
	return w.End()
}

// End writes the open block. A file needs no more to be whole.
func (w *writer) End() error {
	if w.marker == nil {
		if err := w.writeHeader(); err != nil {
			return err
		}
	}
	if w.rows == 0 {
		return nil
	}
	packed, err := w.pack(w.block)
	sizes := binary.AppendVarint(binary.AppendVarint(nil, w.rows), int64(len(packed)))
	for _, part := range [][]byte{sizes, packed, w.marker} {
		if err == nil {
			_, err = w.file.Write(part)
		}
	}
	w.block, w.rows = w.block[:0], 0
	return err
}
