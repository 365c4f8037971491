package sinktest

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
)

// relocated makes a folder seem to be the one that the fixtures' ledgers name.
type relocated struct {
	storage.FS
	inbox string
}

func (r relocated) Resolve(name string) (string, error) {
	if filepath.Clean(name) == r.inbox {
		return "/srv/inbox", nil
	}
	return r.FS.Resolve(name)
}

// lastNight returns the trial and the inbox that the fixtures were made with.
func lastNight(t *testing.T, output Output) (trial, string) {
	inbox, modified := t.TempDir(), time.Date(2024, 1, 31, 0, 0, 0, 0, time.UTC)
	output.Options = append(output.Options, jobkit.OnFS(relocated{&HookFS{}, inbox}))
	night := trial{t, output, Append}
	night.deliver(inbox, "a1 a2")
	OK(t, os.Chtimes(filepath.Join(inbox, "a1 a2.json"), modified, modified))
	return night, inbox
}

// Continue checks an output that an earlier release wrote: it loaded a1 and a2 as new input, and appended b3 with a key.
func Continue(t *testing.T, output Output) {
	tonight, inbox := lastNight(t, output)
	for range 2 {
		OK(t, tonight.write(Append, "b3", job.IdempotencyKey("last night")))
		OK(t, tonight.load(inbox))
	}
	tonight.has(seedRows)

	tonight.deliver(inbox, "c4")
	for range 2 {
		OK(t, tonight.load(inbox))
		OK(t, tonight.write(Append, "c5", job.IdempotencyKey("tonight")))
		OK(t, tonight.write(Append, "b3", job.IdempotencyKey("last night")))
	}
	tonight.has(seedRows + " c4 c5")
}
