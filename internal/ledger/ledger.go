// Package ledger is what an output remembers of the jobs that committed to it: their idempotency
// keys, and the inputs that each named job has read. It is a set of named pages, which each kind of
// output stores in its own way and changes in the same commit as its rows.
package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// Retention is how long a key is kept at least.
const Retention = 90 * 24 * time.Hour

var (
	// ErrDuplicate is the error of a commit whose key is in the ledger.
	ErrDuplicate = errors.New("a job with this idempotency key has committed")
	// ErrConflict is that of a commit that would lose or repeat another's work.
	ErrConflict = errors.New("conflict")
)

// Store is one output's ledger.
type Store interface {
	// Page returns what was committed under a name, or nil.
	Page(ctx context.Context, name string) ([]byte, error)
	// Commit is equal for the stores of a job that commit together.
	Commit() any
}

// An envelope holds the JSON of a page. Version 2 is for one that names volumes, which a reader of version 1 would overlook.
var (
	envelope            = storage.Envelope{Kind: "ledger", Version: 1}
	envelopeWithVolumes = storage.Envelope{Kind: "ledger", Version: 2}
)

// keys has the commits by the hash of their keys. They are spread over 256 pages, so that a commit rewrites few.
type keys map[string]keyedCommit

type keyedCommit struct {
	Job  string    `json:"job"`
	Time time.Time `json:"time"`
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:32] }

func keysPage(key string) string    { return "keys-" + hashOf(key)[:2] }
func inputsPage(name string) string { return "read-" + hashOf(name) }

func load[T keys | inputs](ctx context.Context, store Store, name string) (page T, _ error) {
	data, err := store.Page(ctx, name)
	if data == nil || err != nil {
		return page, err
	}
	body, err := lo.Ternary(bytes.HasPrefix(data, []byte("mr2 ledger 1 ")), envelope, envelopeWithVolumes).Open(data)
	if err != nil {
		return page, fmt.Errorf("the page %s in the ledger of %v: %w", name, store, err)
	}
	err = json.Unmarshal(body, &page)
	return page, err
}

// JobWith returns the ID of the job that committed with a key, or "".
func JobWith(ctx context.Context, store Store, key string) (string, error) {
	page, err := load[keys](ctx, store, keysPage(key))
	return page[hashOf(key)].Job, err
}

// Entry is what one job adds to the ledgers of its outputs.
type Entry struct {
	Job, Name string
	// Key may be empty.
	Key string
	// Read has the inputs that the job adds, by their names.
	Read map[string]Input
	// ReadsTails is set if of some input only what was appended is read.
	ReadsTails bool

	// before is the page that the job began from, in the store source. revised has what has changed of it since.
	before  inputs
	source  Store
	revised map[string]Input
}

// IsEmpty reports whether a commit has nothing to add.
func (e *Entry) IsEmpty() bool { return e == nil || e.Key == "" && len(e.Read) == 0 }

// Pages returns those that the commit must store. Nobody else may commit to the store until it has.
// Only a Shelf gets volumes, and nil for one to remove.
func (e *Entry) Pages(ctx context.Context, store Store) (map[string][]byte, error) {
	pages := map[string][]byte{}
	if e.Key != "" {
		page, err := load[keys](ctx, store, keysPage(e.Key))
		if err != nil {
			return nil, err
		} else if lo.HasKey(page, hashOf(e.Key)) {
			return nil, ErrDuplicate
		}
		maps.DeleteFunc(page, func(_ string, c keyedCommit) bool { return time.Since(c.Time) > Retention })
		page = lo.Assign(page, keys{hashOf(e.Key): {e.Job, time.Now().UTC().Truncate(time.Second)}})
		pages[keysPage(e.Key)] = envelope.Seal(lo.Must(json.Marshal(page)))
	}
	if len(e.Read) == 0 {
		return pages, nil
	}
	return pages, e.addInputs(ctx, store, pages)
}
