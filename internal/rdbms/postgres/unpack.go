package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/klauspost/compress/s2"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/sqltext"
	"github.com/mr2/mr2/internal/rdbms"
)

// Unpack sends all chunks as one COPY, so that triggers and constraints see one statement.
func (t *chunkTable) Unpack(ctx context.Context, conn *sql.Conn, kept string) (rows int64, _ error) {
	source, err := t.connect(ctx, beginReading)
	if err != nil {
		return 0, err
	}
	defer hangUp(source)
	fetching, stop := context.WithCancel(ctx)
	chunks := &chunkReader{ahead: make(chan []byte, 1)}
	query := fmt.Sprintf("SELECT last_row, row_count, origin, lines FROM %s WHERE %s ORDER BY %s, last_row",
		t.staged, kept, rdbms.BatchColumn)
	go chunks.fetch(fetching, source, query)
	names := lo.Map(t.columns, func(c rdbms.Column, _ int) string { return sqltext.Identifier(c.Name) })
	statement, input := "COPY "+t.table+" ("+strings.Join(names, ", ")+") FROM STDIN", io.Reader(chunks)
	if t.binaryFormatters() != nil {
		statement, input = statement+" (FORMAT binary)", io.MultiReader(strings.NewReader(binaryHeader), chunks,
			strings.NewReader(binaryTrailer))
	}
	err = conn.Raw(func(raw any) error {
		tag, err := raw.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, input, statement)
		rows = tag.RowsAffected()
		return err
	})
	stop()
	for range chunks.ahead {
	}
	return rows, chunks.blame(err)
}

// chunkReader reads the lines of chunks. They are fetched ahead, so that the COPY never waits.
type chunkReader struct {
	ahead  chan []byte
	unread []byte
	// These may be read once ahead is closed.
	origins []chunkOrigin
	err     error
}

type chunkOrigin struct {
	// Its last line has one number in the COPY, and another among its task's rows.
	lastLine, lastRow int64
	task              string
}

func (r *chunkReader) fetch(ctx context.Context, source *pgx.Conn, query string) {
	defer close(r.ahead)
	var lines, lastRow, count int64
	var origin, packed pgtype.DriverBytes
	rows, _ := source.Query(ctx, query)
	_, r.err = pgx.ForEachRow(rows, []any{&lastRow, &count, &origin, &packed}, func() error {
		lines += count
		r.origins = append(r.origins, chunkOrigin{lines, lastRow, string(origin)})
		chunk, err := s2.Decode(nil, packed)
		r.ahead <- chunk
		return err
	})
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		var more bool
		if r.unread, more = <-r.ahead; !more {
			return 0, cmp.Or(r.err, io.EOF)
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// copyLine finds the line in the likes of "COPY t, line 7, column n", in any of the server's languages.
var copyLine = regexp.MustCompile(`(?m)^COPY [^,]*,\D*(\d+)`)

// blame names the task and the row of a line that the server refused.
func (r *chunkReader) blame(err error) error {
	refusal := new(pgconn.PgError)
	if !errors.As(err, &refusal) {
		return err
	}
	match := copyLine.FindStringSubmatch(refusal.Where)
	if match == nil {
		return err
	}
	line, _ := strconv.ParseInt(match[1], 10, 64)
	i := slices.IndexFunc(r.origins, func(p chunkOrigin) bool { return p.lastLine >= line })
	if i < 0 {
		return err
	}
	return fmt.Errorf("%s %d: %w; %.300s", r.origins[i].task, r.origins[i].lastRow-(r.origins[i].lastLine-line), err, refusal.Where)
}
