package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"
)

// A table's ledger must follow its snapshots back in a rollback, and outlive them when they expire. Properties do only the
// latter, and a snapshot's summary only the former. So the properties hold the latest pages, and a history of the commits
// that changed them, each with its snapshot and the way back to the pages before it. The pages that count are those of the
// latest commit whose snapshot the current one descends from.
// A table with no history, as earlier releases wrote it, has just its pages.
const (
	// pageProperty is followed by a page's name.
	pageProperty    = "mr2.ledger."
	historyProperty = "mr2.ledger-history.1"
)

// pages are by their names.
type pages map[string]string

// ledgerCommit is one change of the pages.
type ledgerCommit struct {
	Snapshot int64 `json:"snapshot"`
	Parent   int64 `json:"parent"`
	Rank     int64 `json:"rank"`
	// Undo has each page that was different before, compressed with the new one as its dictionary, or nil if there was none.
	Undo map[string][]byte `json:"undo"`
}

// undo turns the pages after the commit into those before it.
func (c ledgerCommit) undo(p pages) error {
	for name, undo := range c.Undo {
		if undo == nil {
			delete(p, name)
			continue
		}
		before, err := expand(undo, p[name])
		if err != nil {
			return fmt.Errorf("the property %s does not fit the page %s: %w", historyProperty, name, err)
		}
		p[name] = string(before)
	}
	return nil
}

// rankOf orders a table's snapshots. Version 1 has no sequence numbers, and after an upgrade its snapshots come first.
func rankOf(s table.Snapshot) int64 {
	if s.SequenceNumber == 0 {
		return s.TimestampMs - 1<<52
	}
	return s.SequenceNumber
}

// storedLedger is what one version of a table's metadata holds.
type storedLedger struct {
	latest  pages
	history []ledgerCommit
	// ancestors are the current snapshot and those before it that have not expired, the oldest last.
	ancestors []table.Snapshot
}

func ledgerOf(t *table.Table) (storedLedger, error) {
	l, properties := storedLedger{latest: pages{}}, t.Properties()
	for key, value := range properties {
		name, isPage := strings.CutPrefix(key, pageProperty)
		if !isPage {
			continue
		}
		page, err := unpack(value)
		if err != nil {
			return l, fmt.Errorf("the property %s: %w", key, err)
		}
		l.latest[name] = page
	}
	if head := t.CurrentSnapshot(); head != nil {
		l.ancestors = table.AncestorsOf(head.SnapshotID, t.SnapshotByID)
	}
	if err := json.Unmarshal([]byte(properties.Get(historyProperty, "[]")), &l.history); err != nil {
		return l, fmt.Errorf("the property %s is damaged: %w", historyProperty, err)
	}
	return l, nil
}

// counts reports whether a commit is part of the table's present. One that is older than all known ancestors is taken
// for an expired one, unless the history shows that it came between the oldest of them and that one's parent.
func (l storedLedger) counts(c ledgerCommit) bool {
	oldest, ok := lo.Last(l.ancestors)
	if !ok || c.Rank >= rankOf(oldest) {
		return slices.ContainsFunc(l.ancestors, func(s table.Snapshot) bool { return s.SnapshotID == c.Snapshot })
	}
	parent := oldest.ParentSnapshotID
	return parent == nil || !slices.ContainsFunc(l.history, func(earlier ledgerCommit) bool {
		return earlier.Snapshot == *parent && earlier.Rank < c.Rank || earlier.Parent == *parent && earlier.Rank <= c.Rank
	})
}

// current returns the pages without the commits that were rolled back.
func (l storedLedger) current() (pages, error) {
	result := maps.Clone(l.latest)
	for _, c := range slices.Backward(l.history) {
		if l.counts(c) {
			break
		}
		if err := c.undo(result); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// record makes some changed pages part of a transaction, whose snapshot is staged.
func (l storedLedger) record(tx *table.Transaction, staged *table.Table, changed map[string][]byte) error {
	next, err := l.current()
	if err != nil {
		return err
	}
	for name, page := range changed {
		next[name] = string(page)
	}
	head := staged.CurrentSnapshot()
	c := ledgerCommit{Snapshot: head.SnapshotID, Parent: lo.FromPtr(head.ParentSnapshotID), Rank: rankOf(*head), Undo: map[string][]byte{}}
	set, removed := spec.Properties{}, []string{}
	for name := range lo.Assign(l.latest, next) {
		before, after := l.latest[name], next[name]
		if before == after {
			continue
		}
		if c.Undo[name], err = compress(before, after); err != nil {
			return err
		}
		if after == "" {
			removed = append(removed, pageProperty+name)
		} else if set[pageProperty+name], err = pack(after); err != nil {
			return err
		}
	}
	history, err := json.Marshal(append(l.unsettled(staged), c))
	set[historyProperty] = string(history)
	return errors.Join(err, tx.RemoveProperties(removed), tx.SetProperties(set))
}

// unsettled returns the history without the commits that no rollback can undo any more, since no earlier snapshot is left.
func (l storedLedger) unsettled(t *table.Table) []ledgerCommit {
	earliest := lo.Min(lo.Map(t.Metadata().Snapshots(), func(s table.Snapshot, _ int) int64 { return rankOf(s) }))
	_, settled, _ := lo.FindLastIndexOf(l.history, func(c ledgerCommit) bool { return c.Rank <= earliest && l.counts(c) })
	return l.history[settled+1:]
}

// tableLedger is the ledger.Store of a table. It loads the table, unless it has one.
type tableLedger struct {
	*Settings
	table *table.Table
}

func (l tableLedger) String() string { return "the Iceberg table " + l.Name }
func (l tableLedger) Commit() any    { return l.Settings }

// pages returns the current ones, and their table. A table that does not exist has none.
func (l tableLedger) pages(ctx context.Context) (_ pages, _ *table.Table, err error) {
	if l.table == nil {
		l.table, err = l.load(ctx)
		if errors.Is(err, catalog.ErrNoSuchTable) {
			return nil, nil, nil
		} else if err != nil {
			return nil, nil, err
		}
	}
	stored, err := ledgerOf(l.table)
	if err != nil {
		return nil, nil, err
	}
	current, err := stored.current()
	return current, l.table, err
}

func (l tableLedger) Page(ctx context.Context, name string) ([]byte, error) {
	current, _, err := l.pages(ctx)
	if current[name] == "" {
		return nil, err
	}
	return []byte(current[name]), nil
}

// Volumes implements ledger.Shelf.
func (l tableLedger) Volumes(ctx context.Context, names []string, visit func(page []byte) error) error {
	current, t, err := l.pages(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		page, err := fetchVolume(ctx, t, current[name])
		if err != nil {
			return fmt.Errorf("the ledger of %v: %w", l, err)
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}
