package commit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// ControlName is the hidden folder in an output where jobs stage their files.
const ControlName = ".mr2"

const (
	stagedName  = "new"
	retiredName = "old"
	intentName  = "intent.json"
	recordName  = "committed.json"

	formatVersion = 1
	// uploadsVersion is that of an intent with uploads among its moves.
	uploadsVersion = 2
	// exchangesVersion is that of an intent that exchanges folders.
	exchangesVersion = 3
)

// Move is a rename. Both paths are relative to the output, and To does not exist.
type Move struct {
	From string
	To   string
	// Upload means that From is the note of an open upload to To, which takes the place of anything there.
	Upload bool
}

// Moves are the renames of one output, in order.
type Moves struct {
	Retire []Move `json:"retire"`
	// Exchange has folders of the output as To, and as From the names of their twins beside it.
	Exchange []Move `json:"exchange,omitempty"`
	Install  []Move `json:"install"`
}

func (m Moves) version() int {
	if len(m.Exchange) > 0 {
		return exchangesVersion
	}
	if slices.ContainsFunc(m.Install, func(m Move) bool { return m.Upload }) {
		return uploadsVersion
	}
	return formatVersion
}

// storedMove keeps names as bytes, since JSON would alter one that is not UTF-8.
type storedMove struct {
	From   []byte `json:"from"`
	To     []byte `json:"to"`
	Upload bool   `json:"upload,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (m Move) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedMove{[]byte(m.From), []byte(m.To), m.Upload})
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *Move) UnmarshalJSON(data []byte) error {
	var stored storedMove
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*m = Move{string(stored.From), string(stored.To), stored.Upload}
	if !filepath.IsLocal(m.From) || !filepath.IsLocal(m.To) {
		return fmt.Errorf("the rename of %q to %q leaves the output", m.From, m.To)
	}
	return nil
}

type intent struct {
	Version int    `json:"version"`
	Record  []byte `json:"record"`
	Moves
}

type commitRecord struct {
	Version int      `json:"version"`
	Intents [][]byte `json:"intents"`
	State   string   `json:"state,omitempty"`
}

// The states of a record. Only one in an object store is ever anything but committed.
const (
	committed = ""
	pending   = "pending"
	aborted   = "aborted"
)

// relativeTo keeps a journal's pointers right when a tree of outputs is moved.
func relativeTo(dir, name string) []byte {
	if relative, err := filepath.Rel(dir, name); err == nil {
		return []byte(relative)
	}
	return []byte(name)
}

func resolve(dir string, name []byte) string {
	if storage.IsAbs(string(name)) {
		return string(name)
	}
	return filepath.Join(dir, string(name))
}

func encode[T intent | commitRecord | uploadNote](journal T) []byte {
	return lo.Must(json.Marshal(journal))
}

// readJournal returns nil if there is no such file.
func readJournal[T intent | commitRecord | uploadNote](f storage.FS, name string) (*T, error) {
	data, err := storage.ReadFile(f, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var header struct{ Version int }
	later := formatVersion
	if filepath.Base(name) == intentName {
		later = lo.Ternary(storage.IsObject(name), uploadsVersion, exchangesVersion)
	}
	if json.Unmarshal(data, &header) == nil && header.Version > formatVersion && header.Version != later {
		return nil, fmt.Errorf("%s has format version %d and needs a newer mr2", name, header.Version)
	}
	journal := new(T)
	if err := json.Unmarshal(data, journal); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", name, storage.ErrCorrupt, err)
	}
	return journal, nil
}
