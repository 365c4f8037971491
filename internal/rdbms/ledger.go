package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
)

const (
	ledgerName = "mr2_ledger"
	// revisionMark starts the revision of each page that lies in its table's own schema for certain.
	// Earlier releases used whichever ledger the search path led to, so one of their pages may be that of a namesake.
	revisionMark = "own "
)

// ledgerColumns give each page of each table a row. Its revision lets a change see another that came between.
func ledgerColumns(targetType, contentType string) string {
	return fmt.Sprintf("target %s NOT NULL, page VARCHAR(64) NOT NULL, revision VARCHAR(64) NOT NULL, content %s NOT NULL, "+
		"PRIMARY KEY (target, page)", targetType, contentType)
}

// tableLedger is the ledger.Store of a table.
type tableLedger struct {
	db    *DB
	from  Querier
	table Table
	// formerSchemas are the others with a ledger where an earlier release may have kept the table's pages.
	formerSchemas []string
	// revisions, if set, gets that of each page that is read from the table's schema.
	revisions map[string]string
}

func (w Writing) openLedger(ctx context.Context) (tableLedger, error) {
	home, err := w.locate(ctx)
	if err != nil {
		return tableLedger{}, err
	}
	if err := w.product.createLedger(ctx, Table{home.Schema, ledgerName}); err != nil {
		return tableLedger{}, err
	}
	return w.findLedger(ctx, home)
}

func (w Writing) findLedger(ctx context.Context, home Table) (l tableLedger, err error) {
	l = tableLedger{db: w.DB, from: w.SQL, table: home}
	if w.Table.Schema == "" {
		l.formerSchemas, err = w.product.schemasOf(ctx, Table{Name: ledgerName})
		l.formerSchemas = lo.Without(l.formerSchemas, home.Schema)
	}
	return l, err
}

func (l tableLedger) String() string { return "the table " + l.table.String() }

func (l tableLedger) Commit() any { return l.db.SQL }

func (l tableLedger) Page(ctx context.Context, name string) ([]byte, error) {
	type page struct {
		revision string
		content  []byte
	}
	query := l.db.own(Table{l.table.Schema, ledgerName}, "SELECT revision, content FROM $t WHERE target = ? AND page = ?")
	pages, err := collect(ctx, l.from, func(p *page) []any { return []any{&p.revision, &p.content} }, query, l.table.Name, name)
	if err != nil {
		return nil, err
	} else if pages == nil {
		return l.formerPage(ctx, name)
	}
	if l.revisions != nil {
		l.revisions[name] = pages[0].revision
	}
	return pages[0].content, nil
}

func (l tableLedger) formerPage(ctx context.Context, name string) (content []byte, err error) {
	for _, schema := range l.formerSchemas {
		query := l.db.own(Table{schema, ledgerName}, "SELECT content FROM $t WHERE target = ? AND page = ? AND revision NOT LIKE ?")
		content, err = first[[]byte](ctx, l.from, query, l.table.Name, name, revisionMark+"%")
		if content != nil || err != nil {
			break
		}
	}
	return content, err
}

func (l tableLedger) enter(ctx context.Context, tx *sql.Tx, entry *ledger.Entry) error {
	l.from, l.revisions = tx, map[string]string{}
	pages, err := entry.Pages(ctx, l)
	if err != nil {
		return err
	}
	for name, page := range pages {
		statement := "INSERT INTO $t (revision, content, target, page) VALUES (?, ?, ?, ?)"
		args := []any{revisionMark + entry.Job, string(page), l.table.Name, name}
		if before, ok := l.revisions[name]; ok {
			statement = "UPDATE $t SET revision = ?, content = ? WHERE target = ? AND page = ? AND revision = ?"
			args = append(args, before)
		}
		if n, err := execute(ctx, tx, l.db.own(Table{l.table.Schema, ledgerName}, statement), args...); err != nil || n != 1 {
			return cmp.Or(err, fmt.Errorf("%w: another job has committed to %v just now", ledger.ErrConflict, l))
		}
	}
	return nil
}
