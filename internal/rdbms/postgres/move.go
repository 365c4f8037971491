package postgres

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"io"
	"sync"

	"github.com/jackc/pgx/v5/stdlib"
)

// takesCopy asks whether a COPY into a table means the same as an INSERT, and all its columns have a binary form.
const takesCopy = `SELECT relkind IN ('r', 'p') AND NOT relrowsecurity AND NOT relhasrules AND NOT EXISTS (
	SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = c.oid AND attnum > 0 AND (t.typreceive = 0 OR t.typsend = 0)
) FROM pg_class c WHERE oid = $1::text::regclass`

// Move pipes one COPY into another. That takes half the time of an INSERT, which logs each row by itself and has one core.
func (d *driver) Move(ctx context.Context, conn *sql.Conn, query, table, columns string) (rows int64, ok bool, err error) {
	err = conn.Raw(func(raw any) error {
		target := raw.(*stdlib.Conn).Conn()
		if err := target.QueryRow(ctx, takesCopy, table).Scan(&ok); err != nil || !ok {
			return err
		}
		source, err := d.connect(ctx, "")
		if err != nil {
			return err
		}
		defer hangUp(source)
		pipeOut, pipeIn := io.Pipe()
		var sending sync.WaitGroup
		sending.Go(func() {
			buffered := bufio.NewWriterSize(pipeIn, 64<<10)
			_, err := source.PgConn().CopyTo(ctx, buffered, "COPY ("+query+") TO STDOUT (FORMAT binary)")
			pipeIn.CloseWithError(errors.Join(err, buffered.Flush()))
		})
		defer sending.Wait()
		defer pipeOut.Close() //nolint:errcheck // It cannot fail.
		tag, err := target.PgConn().CopyFrom(ctx, pipeOut, "COPY "+table+" ("+columns+") FROM STDIN (FORMAT binary)")
		rows = tag.RowsAffected()
		return err
	})
	return rows, ok, err
}
