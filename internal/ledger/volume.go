package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// A job's list of inputs never ends, since one that is forgotten would be loaded again. So that a commit does not write it all,
// the page keeps the recent ones, and the others move to volumes: pages that never change, and are merged as they pile up.
const (
	maxRecent = 256
	// maxVolume bounds the memory of a search, and the time of a merge.
	maxVolume    = 32 << 10
	volumePrefix = "volume-"
)

// volumeEnvelope holds a line for each input: its name, digest and version, with tabs.
// A space and when it was touched may follow the digest.
var volumeEnvelope = storage.Envelope{Kind: "ledger-volume", Version: 1}

// Shelf is a Store that keeps volumes. It is the only store of its job.
type Shelf interface {
	Store
	// Volumes visits some in order, with nil for one that is no longer in the ledger.
	Volumes(ctx context.Context, names []string, visit func(page []byte) error) error
}

// IsVolume reports whether a page's name is that of one.
func IsVolume(name string) bool { return strings.HasPrefix(name, volumePrefix) }

type volume struct {
	Name   string `json:"name"`
	Inputs int    `json:"inputs"`
}

// readVolumes visits the entries of some volumes. A later one for a name is in place of an earlier one.
func readVolumes(ctx context.Context, store Store, volumes []volume, visit func(name string, in Input)) error {
	if len(volumes) == 0 {
		return nil
	}
	shelf, ok := store.(Shelf)
	if !ok {
		return fmt.Errorf("the ledger of %v has volumes, and needs a newer mr2", store)
	}
	return shelf.Volumes(ctx, lo.Map(volumes, func(v volume, _ int) string { return v.Name }), func(page []byte) error {
		if page == nil {
			return fmt.Errorf("%w: the ledger of %v has changed since this job began", ErrConflict, store)
		}
		body, err := volumeEnvelope.Open(page)
		if err != nil {
			return fmt.Errorf("a volume in the ledger of %v: %w", store, err)
		}
		for line := range strings.Lines(string(body)) {
			name, rest, _ := strings.Cut(line[:len(line)-1], "\t")
			digest, version, _ := strings.Cut(rest, "\t")
			in := Input{Version: version, Digest: digest}
			if digest, touched, ok := strings.Cut(digest, " "); ok {
				in.Digest = digest
				in.Touched, _ = strconv.ParseInt(touched, 10, 64) // At worst the input is looked at again.
			}
			visit(name, in)
		}
		return nil
	})
}

// shelve puts the recent inputs in new volumes, together with the last ones that are about as small, and returns all that there are then.
// It adds what changes to pages. run makes the new volumes' names unique.
func shelve(
	ctx context.Context, store Store, volumes []volume, recent map[string]Input, run string, pages map[string][]byte,
) ([]volume, error) {
	kept, count := len(volumes), len(recent)
	for ; kept > 0 && volumes[kept-1].Inputs < min(2*count, maxVolume); kept-- {
		count += volumes[kept-1].Inputs
		pages[volumes[kept-1].Name] = nil
	}
	merged := make(map[string]Input, count)
	if err := readVolumes(ctx, store, volumes[kept:], func(name string, in Input) { merged[name] = in }); err != nil {
		return nil, err
	}
	maps.Copy(merged, recent)
	if kept == 0 {
		maps.DeleteFunc(merged, func(_ string, in Input) bool { return in.hasLeft() })
	}
	volumes = slices.Clone(volumes[:kept])
	for names := range slices.Chunk(slices.Sorted(maps.Keys(merged)), maxVolume) {
		var body []byte
		for _, name := range names {
			in := merged[name]
			body = fmt.Appendf(body, "%s\t%s %d\t%s\n", name, in.Digest, in.Touched, in.Version)
		}
		v := volume{volumePrefix + hashOf(run+string(body)), len(names)}
		volumes, pages[v.Name] = append(volumes, v), volumeEnvelope.Seal(body)
	}
	return volumes, nil
}
