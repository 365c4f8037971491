// Package ledger is what an output remembers of the jobs that committed to it: their idempotency
// keys, and the inputs that each named job has read. It is a set of named pages, which each kind of
// output stores in its own way and changes in the same commit as its rows.
package ledger

import (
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

// envelope holds the JSON of a page.
var envelope = storage.Envelope{Kind: "ledger", Version: 1}

// keys has the commits by the hash of their keys. They are spread over 256 pages, so that a commit rewrites few.
type keys map[string]keyedCommit

type keyedCommit struct {
	Job  string    `json:"job"`
	Time time.Time `json:"time"`
}

// Inputs is what the committed runs of one named job have read.
type Inputs struct {
	Runs int64 `json:"runs"`
	// Versions is by the inputs' names. Both must be UTF-8.
	Versions map[string]string `json:"versions"`
	// Digests has a hash of some bytes of an input, by which it is known after a move. Earlier runs may have left none.
	Digests map[string]string `json:"digests,omitempty"`
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:32] }

func keysPage(key string) string    { return "keys-" + hashOf(key)[:2] }
func inputsPage(name string) string { return "read-" + hashOf(name) }

func encode[T keys | Inputs](page T) []byte {
	return envelope.Seal(lo.Must(json.Marshal(page)))
}

func load[T keys | Inputs](ctx context.Context, store Store, name string) (page T, _ error) {
	data, err := store.Page(ctx, name)
	if data == nil || err != nil {
		return page, err
	}
	body, err := envelope.Open(data)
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

// InputsOf returns what a named job has read, by the store that knows of most runs.
func InputsOf(ctx context.Context, stores []Store, name string) (latest Inputs, _ error) {
	for _, store := range stores {
		if page, err := load[Inputs](ctx, store, inputsPage(name)); err != nil {
			return latest, err
		} else if page.Runs > latest.Runs {
			latest = page
		}
	}
	return latest, nil
}

// Entry is what one job adds to the ledgers of its outputs.
type Entry struct {
	Job, Name string
	// Key may be empty.
	Key string
	// Before is what was known when the job began, and Read the versions of the inputs that it adds.
	Before Inputs
	Read   map[string]string
	// Digests are those of Read.
	Digests map[string]string
	// ReadsTails is set if of some input only what was appended is read.
	ReadsTails bool
}

// Move notes that an input which was read before has another name now.
func (e *Entry) Move(from, to string) {
	for _, known := range []map[string]string{e.Before.Versions, e.Before.Digests} {
		if value, ok := known[from]; ok {
			delete(known, from)
			known[to] = value
		}
	}
}

// IsEmpty reports whether a commit has nothing to add.
func (e *Entry) IsEmpty() bool { return e == nil || e.Key == "" && len(e.Read) == 0 }

// IsPartial reports whether the job leaves out an input that an earlier run has read.
func (e *Entry) IsPartial() bool {
	return e != nil && (e.ReadsTails || lo.SomeBy(lo.Keys(e.Before.Versions), func(name string) bool { return !lo.HasKey(e.Read, name) }))
}

// Pages returns those that the commit must store. Nobody else may commit to the store until it has.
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
		pages[keysPage(e.Key)] = encode(lo.Assign(page, keys{hashOf(e.Key): {e.Job, time.Now().UTC().Truncate(time.Second)}}))
	}
	if len(e.Read) > 0 {
		if now, err := load[Inputs](ctx, store, inputsPage(e.Name)); err != nil {
			return nil, err
		} else if now.Runs > e.Before.Runs {
			return nil, fmt.Errorf("%w: another run of %q has committed since this one chose its inputs", ErrConflict, e.Name)
		}
		pages[inputsPage(e.Name)] = encode(Inputs{
			e.Before.Runs + 1, lo.Assign(e.Before.Versions, e.Read), lo.Assign(e.Before.Digests, e.Digests),
		})
	}
	return pages, nil
}
