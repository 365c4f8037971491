package commit

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
)

// LedgerName is the hidden folder in an output that has its ledger, with a file for each page.
const LedgerName = ".mr2-ledger"

// Ledger is the ledger.Store of an output, or of the part of it that Scope names.
type Ledger struct {
	FS storage.FS
	// Dir is resolved.
	Dir, Scope string
}

func (l Ledger) String() string { return storage.DisplayPath(filepath.Join(l.Dir, l.Scope)) }

// Commit implements ledger.Store. All of a job's files commit together.
func (Ledger) Commit() any { return nil }

// Page implements ledger.Store.
func (l Ledger) Page(ctx context.Context, name string) ([]byte, error) {
	lock, err := Lock(ctx, l.FS, l.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer release(lock)
	return lockedLedger{l}.Page(ctx, name)
}

type lockedLedger struct{ Ledger }

func (l lockedLedger) Page(_ context.Context, name string) ([]byte, error) {
	page, err := storage.ReadFile(l.FS, filepath.Join(l.Dir, LedgerName, l.Scope, name))
	if errors.Is(err, fs.ErrNotExist) || storage.IsNotFolder(err) {
		return nil, nil
	}
	return page, err
}

// Enter makes an entry in some ledgers part of the commit.
func (t *Transaction) Enter(entry *ledger.Entry, ledgers []Ledger) {
	t.entry, t.ledgers = entry, ledgers
}

// enter adds the moves of an output's ledger pages, within those of its marker.
func (t *Transaction) enter(ctx context.Context, o *Output, planned Moves) (Moves, error) {
	own := lo.Filter(t.ledgers, func(l Ledger, _ int) bool { return l.Dir == o.Dir })
	if t.entry.IsEmpty() || len(own) == 0 {
		return planned, nil
	}
	p := &Planner{Output: o, Moves: Moves{Retire: planned.Retire, Exchange: planned.Exchange}}
	for _, l := range own {
		pages, err := t.entry.Pages(ctx, lockedLedger{l})
		for _, name := range slices.Sorted(maps.Keys(pages)) {
			if err == nil {
				err = p.replace(filepath.Join(LedgerName, l.Scope, name), pages[name])
			}
		}
		if err != nil {
			return Moves{}, err
		}
	}
	err := p.Merge(LedgerName)
	if present, statErr := storage.Exists(o.FS, filepath.Join(o.Dir, LedgerName)); !present {
		p.Moves.Install, err = nil, errors.Join(err, statErr)
		p.Install(LedgerName, LedgerName)
	}
	p.Moves.Install = append(p.Moves.Install, planned.Install...)
	return p.Moves, err
}

func (p *Planner) replace(name string, data []byte) error {
	present, err := storage.Exists(p.FS, filepath.Join(p.Dir, name))
	if present {
		p.Retire(name)
	}
	return errors.Join(err, p.Put(name, data))
}
