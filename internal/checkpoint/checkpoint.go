// Package checkpoint stores the results of tasks, so that a later run of their job can take them.
//
//	<job>/identity             the program, settings and plan that made the rest
//	<job>/task-<phase>-<index> one result: where its blocks and files are, and its counters
//	<job>/blocks-<n>           the shuffles' runs, in checksummed pages
//	<job>/file-<random>        a link to a staged file, or a copy of it
//
// Nothing is synced. All is verified before it is used, and what fails that is computed again.
package checkpoint

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"time"

	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/storage"
)

const (
	identityName = "identity"
	// abandonedAfter is when a job's checkpoint is taken to be of no more use.
	abandonedAfter = 30 * 24 * time.Hour
)

// envelope holds the gob of a small file.
var envelope = storage.Envelope{Kind: "checkpoint", Version: 1}

// Digest returns a short name for some texts.
func Digest(texts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))[:32]
}

// Identity is what all of a job's results depend on.
type Identity struct{ Program, Arguments, Settings, Plan string }

// Checkpoint is one job's folder, which it has locked.
type Checkpoint struct {
	// Disk takes the job's shuffles.
	Disk *spill.Disk
	// Dropped says why what the folder held was dropped, if it was.
	Dropped string

	fs       storage.Host
	dir      string
	identity Identity
	lock     io.Closer
}

// Open returns the checkpoint of the job that names tell from others, or nil if another run has it.
func Open(host storage.Host, dir string, names []string, identity Identity, files int) (_ *Checkpoint, err error) {
	c := &Checkpoint{fs: host, dir: filepath.Join(dir, "job-"+Digest(names...)), identity: identity}
	if _, err := storage.MkdirAll(host, c.dir); err != nil {
		return nil, err
	}
	if c.lock, err = host.TryLock(c.dir); errors.Is(err, fs.ErrNotExist) { // Its run has just succeeded.
		return nil, nil
	} else if c.lock == nil {
		return nil, err
	}
	sweep(host, dir)
	if err = c.claim(); err == nil {
		c.Disk, err = spill.OpenKept(host, c.dir, files)
	}
	if err != nil {
		return nil, errors.Join(err, c.lock.Close())
	}
	return c, nil
}

// claim empties the folder unless it has this job's identity.
func (c *Checkpoint) claim() error {
	var found Identity
	readErr := c.read(identityName, &found)
	switch {
	case errors.Is(readErr, fs.ErrNotExist):
	case readErr != nil:
		c.Dropped = readErr.Error()
	case found.Program != c.identity.Program:
		c.Dropped = "the program has changed"
	case found.Arguments != c.identity.Arguments:
		c.Dropped = "the command line has changed"
	case found.Settings != c.identity.Settings:
		c.Dropped = "the settings have changed"
	case found.Plan != c.identity.Plan:
		c.Dropped = "the plan has changed"
	default:
		return nil
	}
	entries, err := c.fs.ReadDir(c.dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := entries[i].Name(); name[0] != '.' {
			err = c.fs.Remove(filepath.Join(c.dir, name))
		}
	}
	if err != nil {
		return err
	}
	return c.write(identityName, c.identity)
}

var jobFolder = regexp.MustCompile(`^job-[0-9a-f]{32}$`)

// sweep removes the checkpoints of jobs that were never run again. Any that it cannot are left for the next.
func sweep(host storage.Host, dir string) {
	entries, _ := host.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && jobFolder.MatchString(entry.Name()) && time.Since(info.ModTime()) > abandonedAfter {
			if lock, _ := host.TryLock(filepath.Join(dir, entry.Name())); lock != nil {
				_ = remove(host, filepath.Join(dir, entry.Name()), lock)
			}
		}
	}
}

var errDamaged = errors.New("it was damaged")

func (c *Checkpoint) read(name string, value any) error {
	data, err := storage.ReadFile(c.fs, filepath.Join(c.dir, name))
	if err != nil {
		return err
	}
	body, err := envelope.Open(data)
	if errors.Is(err, storage.ErrCorrupt) {
		return errDamaged
	}
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(body)).Decode(value)
}

func (c *Checkpoint) write(name string, value any) error {
	var body bytes.Buffer
	path := filepath.Join(c.dir, name)
	if err := gob.NewEncoder(&body).Encode(value); err != nil {
		return err
	} else if err := c.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := c.fs.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(envelope.Seal(body.Bytes()))
	return errors.Join(err, file.Close())
}

// KeepFile is a task.Task's.
func (c *Checkpoint) KeepFile(staged string) (name string, twin io.WriteCloser, err error) {
	name = "file-" + rand.Text()
	if path := filepath.Join(c.dir, name); storage.Link(c.fs, staged, path) != nil {
		twin, err = c.fs.Create(path)
	}
	return name, twin, err
}

// Close gives the folder up, and removes it if its job is done.
func (c *Checkpoint) Close(isDone bool) error {
	c.Disk.Close()
	if !isDone {
		return c.lock.Close()
	}
	return remove(c.fs, c.dir, c.lock)
}

// remove deletes a locked folder. Some systems keep it until the lock's file in it is closed.
func remove(host storage.Host, dir string, lock io.Closer) error {
	err := host.RemoveAll(dir)
	closeErr := lock.Close()
	if err == nil || host.Remove(dir) == nil {
		return closeErr
	}
	return err
}
