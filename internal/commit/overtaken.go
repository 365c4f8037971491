package commit

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
)

// A store may drop an upload if its key was written or deleted after the upload began. So a job that
// commits leaves a list of its keys with every other job at work in the output, and those look before they commit.
const overtakenName = "overtaken"

// claimKeys refuses uploads that another job has overtaken, and else warns the others. The output is locked.
func (u uploader) claimKeys(o *Output, moves Moves, uploaded map[string]bool) error {
	lists, err := u.store.ReadDir(filepath.Join(o.work, overtakenName))
	if err != nil {
		return err
	}
	for _, list := range lists {
		keys, err := storage.ReadFile(u.store, filepath.Join(o.work, overtakenName, list.Name()))
		if err != nil {
			return err
		}
		for key := range strings.SplitSeq(string(keys), "\x00") {
			if uploaded[key] {
				return o.overtaken(key)
			}
		}
	}
	jobs, err := jobsIn(u.store, o.Dir)
	if err != nil {
		return err
	}
	keys := append(lo.Keys(uploaded), lo.Map(moves.Retire, func(m Move, _ int) string { return m.From })...)
	return inParallel(lo.Without(jobs, o.work), func(other string) error {
		return u.put(filepath.Join(other, overtakenName, o.staging.id), []byte(strings.Join(keys, "\x00")))
	})
}

func (o *Output) overtaken(name string) error {
	path := storage.DisplayPath(filepath.Join(o.Dir, name))
	return fmt.Errorf("%w: another job has written or removed %s while this one ran, so run it again", ledger.ErrConflict, path)
}
