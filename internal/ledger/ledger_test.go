package ledger

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

type pages map[string][]byte

func (p pages) Page(_ context.Context, name string) ([]byte, error) { return p[name], nil }

func (pages) Commit() any { return nil }

func (p pages) commit(t *testing.T, e Entry) error {
	more, err := e.Pages(t.Context(), p)
	maps.Copy(p, more)
	return err
}

func check(t *testing.T, ok bool, what ...any) {
	t.Helper()
	if !ok {
		t.Fatal(what...)
	}
}

func TestAKeyLastsForItsRetentionAndThenMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := pages{}
		neighbours := lo.Filter(lo.Times(2000, strconv.Itoa), func(key string, _ int) bool { return keysPage(key) == keysPage("k") })
		check(t, store.commit(t, Entry{Job: "first", Key: "k"}) == nil)
		time.Sleep(Retention - time.Hour)
		check(t, store.commit(t, Entry{Job: "other", Key: neighbours[0]}) == nil)
		check(t, errors.Is(store.commit(t, Entry{Job: "second", Key: "k"}), ErrDuplicate))
		time.Sleep(2 * time.Hour)
		check(t, store.commit(t, Entry{Job: "other", Key: neighbours[1]}) == nil)
		check(t, lo.Must(JobWith(t.Context(), store, "k")) == "")
	})
}

// The fixture was written by the first version, and is never written again.
func TestPagesOfVersion1OpenAndDamagedOrNewerOnesAreRefused(t *testing.T) {
	store := pages{}
	for _, path := range lo.Must(filepath.Glob("testdata/version-1/*")) {
		store[filepath.Base(path)] = lo.Must(os.ReadFile(path))
	}
	known := recallAll(t, begin(t, pages{}, store))
	check(t, lo.Must(JobWith(t.Context(), store, "k")) == "first" && known["a"].Version == "1 2", known)
	check(t, errors.Is(store.commit(t, Entry{Name: "nightly", Read: map[string]Input{"b": {Version: "1"}}}), ErrConflict))
	store[keysPage("k")][40] ^= 1
	check(t, errors.Is(lo.T2(JobWith(t.Context(), store, "k")).B, storage.ErrCorrupt))
	store[keysPage("k")] = []byte("mr2 ledger 3 ?")
	check(t, strings.Contains(lo.T2(JobWith(t.Context(), store, "k")).B.Error(), "needs a newer mr2"))
}
