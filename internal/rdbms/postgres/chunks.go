package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/klauspost/compress/s2"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/rdbms"
	"github.com/mr2/mr2/internal/task"
)

// chunkTable stages many rows of COPY's input as one value, so that the server parses and stores each row only once.
type chunkTable struct {
	*driver
	staged, table string
	from          []dataset.Column
	columns       []rdbms.Column
}

func (d *driver) ChunkTable(
	ctx context.Context, staged, table string, from []dataset.Column, columns []rdbms.Column,
) (rdbms.ChunkTable, error) {
	conn, err := d.connect(ctx, "")
	if err != nil {
		return nil, err
	}
	defer hangUp(conn)
	const query = "SELECT relkind IN ('r', 'p') AND NOT relrowsecurity AND NOT relhasrules FROM pg_class WHERE oid = $1::text::regclass"
	var copyIsInsert bool
	if err := conn.QueryRow(ctx, query, table).Scan(&copyIsInsert); err != nil || !copyIsInsert {
		return nil, err
	}
	return &chunkTable{d, staged, table, from, columns}, nil
}

// Creation turns the server's compression off, since chunks have a faster one.
func (t *chunkTable) Creation() []string {
	return []string{
		"CREATE UNLOGGED TABLE " + t.staged + " (" + rdbms.BatchColumn +
			" bigint, last_row bigint, row_count bigint, origin bytea, lines bytea)",
		"ALTER TABLE " + t.staged + " ALTER lines SET STORAGE EXTERNAL",
	}
}

// binaryFormatters returns nil unless every column has one.
func (t *chunkTable) binaryFormatters() (all []formatter) {
	for i, column := range t.columns {
		if all = append(all, binaryFormatterOf(unpack(column.Detail), t.from[i].Type)); all[i] == nil {
			return nil
		}
	}
	return all
}

// packer loads a chunkTable. The rows of each chunk come from one input.
type packer struct {
	copier
	binary        []formatter
	input         string
	lastRow, rows int64
	packed        []byte
}

func (t *chunkTable) NewLoader(step *task.Step, batch int64) rdbms.Loader {
	return &packer{copier: t.newCopier(step, t.staged, t.from, t.columns, batch), binary: t.binaryFormatters()}
}

func (p *packer) Add(row *dataset.Bases, number int64) (err error) {
	if input := p.step.Task.Input.Name; input != p.input || len(p.lines) >= rdbms.BatchBytes {
		if err := p.Flush(); err != nil {
			return err
		}
		p.input = input
	}
	var lines []byte
	if p.binary != nil {
		lines, err = p.appendTuple(row)
	} else if lines, err = p.appendFields(row, number); err == nil {
		lines[len(lines)-1] = '\n'
	}
	if err == nil {
		p.lines, p.lastRow, p.rows = lines, number, p.rows+1
	}
	return err
}

// appendTuple returns the lines with a row in the binary format.
func (p *packer) appendTuple(row *dataset.Bases) (lines []byte, err error) {
	lines = binary.BigEndian.AppendUint16(p.lines, uint16(len(p.binary)))
	for i, format := range p.binary {
		lines = append(lines, binaryNull...)
		if start, r := len(lines), p.from[i].In(row); !p.from[i].Type.IsNull(r) {
			if lines, err = format(lines, r); err != nil {
				return nil, text.InColumn(p.columns[i].Name, err)
			}
			binary.BigEndian.PutUint32(lines[start-len(binaryNull):], uint32(len(lines)-start))
		}
	}
	return lines, nil
}

func (p *packer) Flush() error {
	return p.send(func(ctx context.Context) error {
		origin := (&task.Error{Stage: p.step.Stage.Name, Task: p.step.Index, Input: p.input, Err: errors.New("its row")}).Error()
		p.packed = s2.Encode(p.packed[:cap(p.packed)], p.lines)
		values := [][]byte{fmt.Append(nil, p.batch), fmt.Append(nil, p.lastRow), fmt.Append(nil, p.rows), []byte(origin), p.packed}
		formats := []int16{
			pgtype.TextFormatCode, pgtype.TextFormatCode, pgtype.TextFormatCode, pgtype.BinaryFormatCode, pgtype.BinaryFormatCode,
		}
		p.rows = 0
		return p.conn.PgConn().ExecParams(ctx, "INSERT INTO "+p.table+" VALUES ($1, $2, $3, $4, $5)", values, nil, formats, nil).Read().Err
	})
}
