package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
)

type shelf struct{ pages }

func (s shelf) Volumes(_ context.Context, names []string, visit func([]byte) error) error {
	for _, name := range names {
		if err := visit(s.pages[name]); err != nil {
			return err
		}
	}
	return nil
}

// commit returns the bytes that it wrote.
func (s shelf) commit(t *testing.T, e *Entry) int {
	more := lo.Must(e.Pages(t.Context(), s))
	maps.Copy(s.pages, more)
	maps.DeleteFunc(s.pages, func(_ string, page []byte) bool { return page == nil })
	return len(slices.Concat(lo.Values(more)...))
}

func begin(t *testing.T, stores ...Store) *Entry {
	e := &Entry{Name: "nightly", Read: map[string]Input{}}
	lo.Must0(e.Consult(t.Context(), stores))
	return e
}

func recallAll(t *testing.T, e *Entry) map[string]Input {
	return lo.Must(e.Recall(t.Context(), func(_, _ string) bool { return true }))
}

func (s shelf) beginToRead(t *testing.T, from, count int) *Entry {
	e := begin(t, s)
	for i := range count {
		e.Read[fmt.Sprintf("file %06d", from+i)] = Input{Version: "1"}
	}
	return e
}

func TestInputsAreRecalledAsAMapWouldHaveThem(t *testing.T) {
	for seed := range uint64(10) {
		random, store, model := rand.New(rand.NewPCG(seed, 0)), shelf{pages{}}, map[string]Input{}
		name := func() string { return fmt.Sprint("file ", random.IntN(1500)) }
		for range 30 {
			e, sought := begin(t, store), fmt.Sprint(random.IntN(20), " a\tb")
			byVersion := lo.Must(e.Recall(t.Context(), func(_, version string) bool { return version == sought }))
			check(t, maps.Equal(byVersion, lo.PickBy(model, func(_ string, in Input) bool { return in.Version == sought })), seed)

			known := recallAll(t, e)
			check(t, maps.Equal(known, model), seed)
			moving := slices.Sorted(maps.Keys(byVersion))
			newNames := lo.Invert(lo.SliceToMap(moving, func(from string) (string, string) { return name(), from }))
			e.Move(known, newNames)
			arrived := lo.MapEntries(newNames, func(from, to string) (string, Input) { return to, model[from] })
			model = lo.Assign(lo.OmitByKeys(model, lo.Keys(newNames)), arrived)
			check(t, maps.Equal(known, model) && maps.Equal(recallAll(t, e), model), seed)

			for range 1 + random.IntN(2*maxRecent) {
				e.Read[name()] = Input{fmt.Sprint(random.IntN(20), " a\tb"), lo.Ternary(random.IntN(2) == 0, "", "9z"), random.Int64N(3)}
			}
			store.commit(t, e)
			maps.Copy(model, e.Read)
		}
		check(t, len(store.pages) == 1+len(begin(t, store).before.Volumes) && len(store.pages) > 1, seed, len(store.pages))
	}
}

func TestALongListIsNotWrittenAgainEachNight(t *testing.T) {
	const nights, files = 400, 200
	store, written := shelf{pages{}}, 0
	for night := range nights {
		written += store.commit(t, store.beginToRead(t, night*files, files))
	}
	e := begin(t, store)
	largest := lo.MaxBy(e.before.Volumes, func(a, b volume) bool { return a.Inputs > b.Inputs })
	check(t, len(recallAll(t, e)) == nights*files && len(e.before.Volumes) < 10 && largest.Inputs == maxVolume, e.before.Volumes)
	check(t, written < 8*len(slices.Concat(lo.Values(store.pages)...)), written)
}

func TestAJobIsPartialUnlessItReadsAllThatIsShelvedAgain(t *testing.T) {
	store := shelf{pages{}}
	store.commit(t, store.beginToRead(t, 0, 2*maxRecent))
	check(t, lo.Must(store.beginToRead(t, 1, 2*maxRecent).IsPartial(t.Context())))
	check(t, !lo.Must(store.beginToRead(t, 0, 2*maxRecent).IsPartial(t.Context())))
}

func TestARunConflictsIfItsVolumesHaveGone(t *testing.T) {
	store := shelf{pages{}}
	store.commit(t, store.beginToRead(t, 0, 2*maxRecent))
	late := store.beginToRead(t, 1000, 1)
	_, err := late.Pages(t.Context(), shelf{pages{}})
	check(t, errors.Is(err, ErrConflict), err)
	store.commit(t, store.beginToRead(t, 2000, 2*maxRecent))
	_, err = late.IsPartial(t.Context())
	check(t, errors.Is(err, ErrConflict), err)
}
