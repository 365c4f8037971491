package rdbms

import (
	"context"
	"strings"
	"time"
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

func registerOf(staged Table) Table { return Table{staged.Schema, registerName} }

// add makes a staging table, after its row, so that none is ever without one.
func (p *publication) add(ctx context.Context, s *staging) error {
	register := registerOf(s.name)
	if err := p.createOwn(ctx, register, registerColumns); err != nil {
		return err
	}
	p.sweep(ctx, register)
	p.mu.Lock()
	p.tables = append(p.tables, s)
	p.mu.Unlock()
	if _, err := execute(ctx, p.SQL, p.own(register, "INSERT INTO $t VALUES (?, ?, 'loading')"), s.name.Name, time.Now().
		Unix()); err != nil {
		return err
	}
	return executeAll(ctx, p.SQL, s.creation()...)
}

// sweep drops the staging tables of dead jobs. Those that it cannot are left for the next.
func (p *publication) sweep(ctx context.Context, register Table) {
	before := time.Now().Add(-lapseAfter).Unix()
	names, _ := column[string](ctx, p.SQL, p.own(register, "SELECT name FROM $t WHERE renewed < ?"), before)
	for _, name := range names {
		n, _ := execute(ctx, p.SQL, p.own(register, "UPDATE $t SET state = 'dead' WHERE name = ? AND renewed < ?"), name, before)
		if n > 0 && strings.HasPrefix(name, stagingPrefix) {
			p.drop(ctx, Table{register.Schema, name})
		}
	}
}

func (p *publication) drop(ctx context.Context, staged Table) {
	err := executeAll(ctx, p.SQL, "DROP TABLE IF EXISTS "+p.Qualified(staged), "DROP TABLE IF EXISTS "+p.Qualified(baselineOf(staged)))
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
