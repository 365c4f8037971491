package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/task"
)

// publication is the one transaction in which a job changes all of its tables in one database.
// Each of its methods is called once for each table.
type publication struct {
	*DB
	job   *task.Job
	reads *reads

	mu           sync.Mutex
	tables       []*staging
	conn         *sql.Conn
	tx           *sql.Tx
	isEnded      bool
	stopRenewing func()
}

func newPublication(job *task.Job, db *DB) *publication {
	p := &publication{DB: db, job: job, reads: readsOf(job)}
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

// Prepare does all but commit, so that what the database refuses fails the job before any output has changed.
func (p *publication) Prepare(ctx context.Context) (err error) {
	if p.tx != nil {
		return nil
	}
	p.reads.release()
	for _, s := range p.tables {
		if s.keys == nil {
			continue
		}
		if s.match, err = p.product.matchKey(ctx, s); err != nil {
			return err
		}
	}
	p.stopRenewing()
	for _, step := range []func(context.Context) error{p.begin, p.lock, p.enter, p.check, p.change} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// begin marks the staging tables, by which Commit can later tell whether the transaction has arrived.
func (p *publication) begin(ctx context.Context) error {
	conn, err := p.SQL.Conn(ctx)
	if err != nil {
		return err
	}
	// It must outlast a cancellation that comes after the files' commit.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: p.product.isolation()})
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
	return nil
}

// forEach names the table in an error.
func forEach(sinks []*staging, do func(*staging) error) error {
	for _, s := range sinks {
		if err := do(s); err != nil {
			return fmt.Errorf("the table %s: %w", s.Table, err)
		}
	}
	return nil
}

// lock shuts out other jobs and, where a check could go stale, all other writers. One order for all jobs avoids deadlocks.
func (p *publication) lock(ctx context.Context) error {
	sorted := slices.SortedFunc(slices.Values(p.tables), func(a, b *staging) int {
		return cmp.Or(strings.Compare(a.home.Name, b.home.Name), strings.Compare(a.home.Schema, b.home.Schema))
	})
	isPartial, err := p.job.Entry.IsPartial(ctx)
	if err != nil {
		return err
	}
	return forEach(sorted, func(s *staging) error {
		if err := p.product.lockJobs(ctx, p.tx, s.home); err != nil {
			return err
		}
		mayCascade := (s.Replaces || s.DeleteWhen != "") && slices.ContainsFunc(s.referrers, foreignKey.changesChild)
		if s.rewrite != nil || mayCascade || s.Replaces && isPartial {
			return p.product.lockWriters(ctx, p.tx, s.home)
		}
		return nil
	})
}

// enter adds the job's key and inputs to each table's ledger.
func (p *publication) enter(ctx context.Context) error {
	if p.job.Entry.IsEmpty() {
		return nil
	}
	distinct := lo.UniqBy(p.tables, func(s *staging) Table { return s.home })
	return forEach(distinct, func(s *staging) error { return s.ledger.enter(ctx, p.tx, p.job.Entry) })
}

// check refuses to remove rows that the job did not see, or was not asked to replace.
func (p *publication) check(ctx context.Context) error {
	replaced := lo.FlatMap(p.tables, func(s *staging, _ int) []Table { return lo.Ternary(s.Replaces, s.stored, nil) })
	return forEach(p.tables, func(s *staging) error {
		if s.rewrite != nil {
			if err := s.checkUnchanged(ctx, p.tx); err != nil {
				return err
			}
		}
		if !s.Replaces {
			return nil
		}
		if err := s.checkReplaceable(ctx, p.tx, p.job); err != nil {
			return err
		}
		return s.checkCascades(ctx, p.tx, replaced)
	})
}

// change empties children before their parents, and fills them after.
func (p *publication) change(ctx context.Context) error {
	filled := parentsFirst(p.tables)
	childrenFirst := slices.Clone(filled)
	slices.Reverse(childrenFirst)
	emptied := lo.Filter(childrenFirst, func(s *staging, _ int) bool { return s.Replaces })
	err := p.product.checkingDeferred(ctx, p.tx, func() error {
		if err := forEach(emptied, func(s *staging) error {
			return executeAll(ctx, p.tx, "DELETE FROM "+p.Qualified(s.home))
		}); err != nil {
			return err
		}
		if err := forEach(filled, func(s *staging) error { return s.publish(ctx, p.conn, p.tx) }); err != nil {
			return err
		}
		return forEach(childrenFirst, func(s *staging) error { return s.deleteReferred(ctx, p.tx) })
	})
	if err != nil {
		return err
	}
	// No rollback takes a sequence back, so this comes last.
	return forEach(filled, func(s *staging) error {
		for _, name := range s.identities() {
			if err := p.advanceIdentity(ctx, p.tx, s.home, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// end commits or rolls back, once, and gives the connection back to its pool.
func (p *publication) end(how func(*sql.Tx) error) error {
	p.mu.Lock()
	isOpen := p.tx != nil && !p.isEnded
	p.isEnded = p.isEnded || isOpen
	p.mu.Unlock()
	if !isOpen {
		return nil
	}
	err := how(p.tx)
	p.product.unlock(p.conn)
	_ = p.conn.Close() // It fails only if the connection is gone.
	return err
}

// Commit looks in the register if the answer was lost.
func (p *publication) Commit(ctx context.Context) error {
	err := p.end((*sql.Tx).Commit)
	if err == nil {
		return nil
	}
	// The update waits for the transaction, if the database is still at it.
	staged := p.tables[0].name
	register := registerOf(staged)
	n, unknown := execute(ctx, p.SQL, p.own(register, "UPDATE $t SET state = 'dead' WHERE name = ? AND state = 'loading'"), staged.Name)
	if unknown != nil {
		return errors.Join(err, unknown)
	} else if n > 0 {
		return fmt.Errorf("%w: %w", task.ErrRolledBack, err)
	}
	if state, _ := first[string](ctx, p.SQL, p.own(register, "SELECT state FROM $t WHERE name = ?"), staged.Name); state == "published" {
		return nil
	}
	return err
}

// Abort implements task.Transactional.
func (p *publication) Abort(context.Context) error {
	_ = p.end((*sql.Tx).Rollback) // A connection that is lost rolls back too.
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
