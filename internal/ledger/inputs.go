package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/samber/lo"
)

// Input is one that a run has read. Its name and fields are UTF-8, with no control character.
type Input struct {
	Version string
	// Digest is a hash of some of its bytes, by which it is known after a move. It may be empty.
	Digest string
	// Touched is when its system had last seen it change, or 0.
	Touched int64
}

// hasLeft reports whether this stands for no input, and only hides what an older volume has under its name.
func (in Input) hasLeft() bool { return in.Version == "" }

// inputs is the page of what the committed runs of one named job have read.
type inputs struct {
	Runs int64 `json:"runs"`
	// These three are by the inputs' names.
	Versions map[string]string `json:"versions"`
	Digests  map[string]string `json:"digests,omitempty"`
	Touches  map[string]int64  `json:"touches,omitempty"`
	// Volumes have the earlier inputs, the oldest first.
	Volumes []volume `json:"volumes,omitempty"`
}

func (p inputs) recent() map[string]Input {
	return lo.MapValues(p.Versions, func(version, name string) Input { return Input{version, p.Digests[name], p.Touches[name]} })
}

// encode returns the page with these as its recent inputs.
func (p inputs) encode(recent map[string]Input) []byte {
	p.Versions, p.Digests, p.Touches = map[string]string{}, map[string]string{}, map[string]int64{}
	for name, in := range recent {
		if !in.hasLeft() || len(p.Volumes) > 0 {
			p.Versions[name] = in.Version
		}
		if in.Digest != "" {
			p.Digests[name] = in.Digest
		}
		if in.Touched != 0 {
			p.Touches[name] = in.Touched
		}
	}
	return lo.Ternary(len(p.Volumes) > 0, envelopeWithVolumes, envelope).Seal(lo.Must(json.Marshal(p)))
}

// Consult finds what earlier runs have read, by the store that knows of most.
func (e *Entry) Consult(ctx context.Context, stores []Store) error {
	for _, store := range stores {
		if page, err := load[inputs](ctx, store, inputsPage(e.Name)); err != nil {
			return err
		} else if page.Runs > e.before.Runs {
			e.before, e.source = page, store
		}
	}
	return nil
}

// Recall returns the wanted ones of the inputs that earlier runs have read, by their names.
func (e *Entry) Recall(ctx context.Context, wanted func(name, version string) bool) (map[string]Input, error) {
	known := map[string]Input{}
	consider := func(name string, in Input) {
		if !in.hasLeft() && wanted(name, in.Version) {
			known[name] = in
		} else {
			delete(known, name)
		}
	}
	if err := readVolumes(ctx, e.source, e.before.Volumes, consider); err != nil {
		return nil, err
	}
	for name, in := range lo.Assign(e.before.recent(), e.revised) {
		consider(name, in)
	}
	return known, nil
}

// Move gives some inputs that were recalled new names, there and in the ledger. One may take the name of another.
func (e *Entry) Move(known map[string]Input, newNames map[string]string) {
	arrived := lo.MapEntries(newNames, func(from, to string) (string, Input) { return to, known[from] })
	for from := range newNames {
		e.Revise(from, Input{})
		delete(known, from)
	}
	for to, in := range arrived {
		e.Revise(to, in)
		known[to] = in
	}
}

// Revise changes what the ledger has of an input that the job does not read. The zero Input removes it.
func (e *Entry) Revise(name string, in Input) {
	if e.revised == nil {
		e.revised = map[string]Input{}
	}
	e.revised[name] = in
}

// IsPartial reports whether the job leaves out an input that an earlier run has read.
func (e *Entry) IsPartial(ctx context.Context) (bool, error) {
	if e == nil {
		return false, nil
	}
	leftOut, err := e.Recall(ctx, func(name, _ string) bool { return !lo.HasKey(e.Read, name) })
	return e.ReadsTails || len(leftOut) > 0, err
}

func (e *Entry) addInputs(ctx context.Context, store Store, pages map[string][]byte) error {
	now, err := load[inputs](ctx, store, inputsPage(e.Name))
	if err != nil {
		return err
	}
	_, isShelf := store.(Shelf)
	if now.Runs > e.before.Runs {
		return fmt.Errorf("%w: another run of %q has committed since this one chose its inputs", ErrConflict, e.Name)
	} else if isShelf && !reflect.DeepEqual(now, e.before) { // Any other store may just be new among the job's outputs.
		return fmt.Errorf("%w: the table was rolled back or dropped since %q chose its inputs", ErrConflict, e.Name)
	}
	next := inputs{Runs: e.before.Runs + 1, Volumes: e.before.Volumes}
	recent := lo.Assign(e.before.recent(), e.revised, e.Read)
	if isShelf && len(recent) > maxRecent {
		next.Volumes, err = shelve(ctx, store, next.Volumes, recent, fmt.Sprint(next.Runs, " ", e.Name), pages)
		recent = nil
	}
	pages[inputsPage(e.Name)] = next.encode(recent)
	return err
}
