package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
)

// ledgerColumns give each page of each table a row. Its revision lets a change see another that came between.
const ledgerColumns = "target VARCHAR(255) NOT NULL, page VARCHAR(64) NOT NULL, revision VARCHAR(64) NOT NULL, content TEXT NOT NULL, PRIMARY KEY (target, page)"

func ledgerOf(table Table) Table { return Table{table.Schema, "mr2_ledger"} }

// book is the ledger.Book of a table.
type book struct {
	db    *DB
	from  querier
	table Table
}

func (b book) String() string { return "the table " + b.table.String() }

func (b book) Commit() any { return b.db }

func (b book) Page(ctx context.Context, name string) ([]byte, error) {
	pages, err := column[[]byte](ctx, b.from, b.db.own(ledgerOf(b.table), "SELECT content FROM $t WHERE target = ? AND page = ?"), b.table.Name, name)
	return lo.FirstOrEmpty(pages), err
}

// noting is a book that remembers the revision of each page that is read.
type noting struct {
	book
	revisions map[string][]string
}

func (n noting) Page(ctx context.Context, name string) (_ []byte, err error) {
	if n.revisions[name], err = column[string](ctx, n.from, n.db.own(ledgerOf(n.table), "SELECT revision FROM $t WHERE target = ? AND page = ?"), n.table.Name, name); err != nil {
		return nil, err
	}
	return n.book.Page(ctx, name)
}

func (b book) enter(ctx context.Context, tx *sql.Tx, entry *ledger.Entry) error {
	read := noting{b, map[string][]string{}}
	pages, err := entry.Pages(ctx, read)
	if err != nil {
		return err
	}
	for name, page := range pages {
		statement, args := "INSERT INTO $t (revision, content, target, page) VALUES (?, ?, ?, ?)", []any{entry.Job, string(page), b.table.Name, name}
		if before := read.revisions[name]; before != nil {
			statement, args = "UPDATE $t SET revision = ?, content = ? WHERE target = ? AND page = ? AND revision = ?", append(args, before[0])
		}
		if n, err := execute(ctx, tx, b.db.own(ledgerOf(b.table), statement), args...); err != nil || n != 1 {
			return cmp.Or(err, fmt.Errorf("%w: another job has committed to %v just now", ledger.ErrConflict, b))
		}
	}
	return nil
}
