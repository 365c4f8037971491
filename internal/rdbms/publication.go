package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/task"
)

// Each staging table has a row in a register in its schema, which its job renews. One whose row has lapsed is a dead job's.
const (
	stagingPrefix   = "mr2_staging_"
	registerName    = "mr2_staging"
	registerColumns = "name VARCHAR(64) NOT NULL PRIMARY KEY, renewed BIGINT NOT NULL, state VARCHAR(16) NOT NULL"
	renewEvery      = 15 * time.Second
	lapseAfter      = 5 * time.Minute
	// tidyPatience bounds what is done after the job has been cancelled.
	tidyPatience = 30 * time.Second
)

// publication is the one transaction in which a job changes all of its tables in one database.
// Each of its methods is called once for each table.
type publication struct {
	*DB
	job *task.Job

	mu           sync.Mutex
	tables       []*staging
	conn         *sql.Conn
	tx           *sql.Tx
	isEnded      bool
	stopRenewing func()
}

func newPublication(job *task.Job, db *DB) *publication {
	p := &publication{DB: db, job: job}
	ctx, cancel := context.WithCancel(job.Context)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ticks := time.Tick(renewEvery); ; {
			select {
			case <-ticks:
				p.renew(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	p.stopRenewing = func() {
		cancel()
		renewing.Wait()
	}
	job.Defer(p.tidy)
	return p
}

type executer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func execute(ctx context.Context, db executer, statement string, args ...any) (rows int64, _ error) {
	result, err := db.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// own spells a statement on one of mr2's own tables, which takes the place of $t. Its parameters are marked ?.
func (db *DB) own(table Table, statement string) string {
	parts := strings.Split(statement, "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = db.Parameter(i) + parts[i]
	}
	return strings.ReplaceAll(strings.Join(parts, ""), "$t", db.Spell(table))
}

// createOwn looks first, since a user may have made the table for a role that cannot. It tries twice, since two jobs may race.
func (db *DB) createOwn(ctx context.Context, table Table, columns string) (err error) {
	for range 2 {
		if _, absent := column[int](ctx, db.SQL, db.own(table, "SELECT 1 FROM $t WHERE 1 = 0")); absent == nil {
			return nil
		} else if _, err = db.SQL.ExecContext(ctx, db.own(table, "CREATE TABLE $t ("+columns+")")); err == nil {
			return nil
		}
	}
	return fmt.Errorf("making the table %s: %w", table, err)
}

func registerOf(staged Table) Table { return Table{staged.Schema, registerName} }

// add makes a staging table, after its row, so that none is ever without one.
func (p *publication) add(s *staging) error {
	ctx, register := p.job.Context, registerOf(s.name)
	if err := p.createOwn(ctx, register, registerColumns); err != nil {
		return err
	}
	p.sweep(ctx, register)
	p.mu.Lock()
	p.tables = append(p.tables, s)
	p.mu.Unlock()
	_, err := p.SQL.ExecContext(ctx, p.own(register, "INSERT INTO $t VALUES (?, ?, 'loading')"), s.name.Name, time.Now().Unix())
	for _, statement := range s.creation() {
		if err == nil {
			_, err = p.SQL.ExecContext(ctx, statement)
		}
	}
	return err
}

// sweep drops the staging tables of dead jobs. Those that it cannot are left for the next.
func (p *publication) sweep(ctx context.Context, register Table) {
	before := time.Now().Add(-lapseAfter).Unix()
	names, _ := column[string](ctx, p.SQL, p.own(register, "SELECT name FROM $t WHERE renewed < ?"), before)
	for _, name := range names {
		if n, _ := execute(ctx, p.SQL, p.own(register, "UPDATE $t SET state = 'dead' WHERE name = ? AND renewed < ?"), name, before); n > 0 && strings.HasPrefix(name, stagingPrefix) {
			p.drop(ctx, Table{register.Schema, name})
		}
	}
}

func (p *publication) drop(ctx context.Context, staged Table) {
	_, err := p.SQL.ExecContext(ctx, "DROP TABLE IF EXISTS "+p.Spell(staged))
	if err == nil {
		_, err = p.SQL.ExecContext(ctx, p.own(registerOf(staged), "DELETE FROM $t WHERE name = ?"), staged.Name)
	}
	if err != nil {
		p.job.Logger.Warn("a staging table is left for a later job to drop", "table", staged.String(), "error", err)
	}
}

func (p *publication) renew(ctx context.Context) {
	p.mu.Lock()
	tables := p.tables
	p.mu.Unlock()
	for _, s := range tables { // The next time may succeed, and Prepare notices if none did.
		_, _ = p.SQL.ExecContext(ctx, p.own(registerOf(s.name), "UPDATE $t SET renewed = ? WHERE name = ?"), time.Now().Unix(), s.name.Name)
	}
}

// Prepare does all but commit, so that what the database refuses fails the job before any output has changed.
func (p *publication) Prepare(ctx context.Context) (err error) {
	if p.tx != nil {
		return nil
	}
	for _, s := range p.tables {
		if s.keys != nil && !p.UpdatesFrom && err == nil { // Each row of the table looks for its partner.
			_, err = p.SQL.ExecContext(ctx, fmt.Sprintf("CREATE INDEX %s ON %s (%s)",
				p.Identifier(s.name.Name+"_key"), p.Spell(s.name), p.List(lo.Map(s.keys, func(i, _ int) string { return s.columns[i].Name }))))
		}
	}
	if p.stopRenewing(); err != nil {
		return err
	}
	conn, err := p.SQL.Conn(ctx)
	if err != nil {
		return err
	}
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil) // It must outlast a cancellation that comes after the files' commit.
	if err != nil {
		return errors.Join(err, conn.Close())
	}
	p.mu.Lock()
	p.conn, p.tx = conn, tx
	p.mu.Unlock()
	for _, s := range p.tables {
		statement := p.own(registerOf(s.name), "UPDATE $t SET state = 'published', renewed = ? WHERE name = ? AND state = 'loading'")
		if n, err := execute(ctx, tx, statement, time.Now().Unix(), s.name.Name); err != nil || n != 1 {
			return cmp.Or(err, errors.New("another job took this one for dead, and has dropped its rows"))
		}
	}
	byTable := lo.GroupBy(p.tables, func(s *staging) Table { return s.Table })
	// One order for all jobs keeps their locks from deadlocking.
	for _, table := range slices.SortedFunc(maps.Keys(byTable), func(a, b Table) int { return strings.Compare(a.String(), b.String()) }) {
		if err := p.claim(ctx, table, slices.ContainsFunc(byTable[table], func(s *staging) bool { return s.Replaces })); err != nil {
			return err
		}
	}
	for _, s := range p.tables {
		if err := s.publish(ctx, conn, tx); err != nil {
			return fmt.Errorf("the table %s: %w", s.Table, err)
		}
	}
	return nil
}

// claim waits for other jobs that publish to a table, enters this one in its ledger, and empties it if it is replaced.
func (p *publication) claim(ctx context.Context, table Table, replaces bool) (err error) {
	if p.Lock != "" {
		_, err = p.tx.ExecContext(ctx, p.Lock, "mr2 "+table.Name)
	}
	if err == nil && !p.job.Entry.IsEmpty() {
		err = book{p.DB, p.tx, table}.enter(ctx, p.tx, p.job.Entry)
	}
	if err == nil && replaces {
		_, err = p.tx.ExecContext(ctx, "DELETE FROM "+p.Spell(table))
	}
	return err
}

// Commit looks in the register if the answer was lost.
func (p *publication) Commit(ctx context.Context) error {
	if p.isEnded {
		return nil
	}
	p.isEnded = true
	err := p.tx.Commit()
	if _ = p.conn.Close(); err == nil { // Closing only gives it back to its pool.
		return nil
	}
	// The update waits for the transaction, if the database is still at it.
	first := p.tables[0].name
	if n, unknown := execute(ctx, p.SQL, p.own(registerOf(first), "UPDATE $t SET state = 'dead' WHERE name = ? AND state = 'loading'"), first.Name); unknown != nil {
		return errors.Join(err, unknown)
	} else if n > 0 {
		return fmt.Errorf("%w: %w", task.ErrRolledBack, err)
	}
	if states, _ := column[string](ctx, p.SQL, p.own(registerOf(first), "SELECT state FROM $t WHERE name = ?"), first.Name); slices.Contains(states, "published") {
		return nil
	}
	return err
}

// Abort implements task.Transactional.
func (p *publication) Abort(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tx != nil {
		_, _ = p.tx.Rollback(), p.conn.Close() // A connection that is lost rolls back too.
	}
	return nil
}

func (p *publication) tidy() {
	p.stopRenewing()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.job.Context), tidyPatience)
	defer cancel()
	_ = p.Abort(ctx) // It cannot fail.
	for _, s := range p.tables {
		p.drop(ctx, s.name)
	}
}
