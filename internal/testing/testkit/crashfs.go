package testkit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// CrashFS records the changes below a folder, to rebuild it as a power cut after any of them could leave it.
//
// A file keeps the bytes that were synced. A change to a folder's entries is sure to stay only once that
// folder was synced. A rename is one change, as it is on journalling file systems.
type CrashFS struct {
	HookFS
	root string

	mu  sync.Mutex
	top *inode
	// The first changes made what was there at the start.
	changes []change
	initial int
}

type inode struct {
	entries map[string]*inode // nil for a file
	data    []byte
}

// change is a sync of node, or moves it from one folder to another, either of which may be nil.
type change struct {
	node, from, to *inode
	name           string
	isSync         bool
	size           int
	// partner, if set, moves the other way in the same step, and takes the name that node had.
	partner    *inode
	formerName string
}

// NewCrashFS starts from a folder, all of which counts as synced.
func NewCrashFS(t T, root string) *CrashFS {
	c := &CrashFS{root: root, top: &inode{entries: map[string]*inode{}}}
	OK(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root {
			node := c.add(path, entry.IsDir())
			if !entry.IsDir() {
				node.data, err = os.ReadFile(path)
			}
			c.changes = append(c.changes, change{node: node, isSync: true, size: len(node.data)})
		}
		return err
	}))
	c.initial = len(c.changes)
	return c
}

// Steps returns how many changes there have been.
func (c *CrashFS) Steps() int { return len(c.changes) - c.initial }

func (c *CrashFS) find(path string) *inode {
	if path == c.root {
		return c.top
	} else if !strings.HasPrefix(path, c.root) || c.find(filepath.Dir(path)) == nil {
		return nil
	}
	return c.find(filepath.Dir(path)).entries[filepath.Base(path)]
}

// move takes a node from a path and gives it another, either of which may be empty.
func (c *CrashFS) move(node *inode, from, to string) {
	next := change{node: node, from: c.find(filepath.Dir(from)), to: c.find(filepath.Dir(to)), name: filepath.Base(to)}
	if next.from != nil {
		delete(next.from.entries, filepath.Base(from))
	}
	if next.to != nil {
		next.to.entries[next.name] = node
	}
	c.changes = append(c.changes, next)
}

func (c *CrashFS) add(path string, isFolder bool) *inode {
	node := &inode{}
	if isFolder {
		node.entries = map[string]*inode{}
	}
	c.move(node, "", path)
	return node
}

func (c *CrashFS) record(operation func() error, note func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := operation()
	if err == nil {
		note()
	}
	return err
}

// Mkdir implements storage.FS.
func (c *CrashFS) Mkdir(name string) error {
	return c.record(func() error { return c.FS.Mkdir(name) }, func() { c.add(name, true) })
}

// Rename implements storage.FS.
func (c *CrashFS) Rename(from, to string) error {
	return c.record(func() error { return c.FS.Rename(from, to) }, func() { c.move(c.find(from), from, to) })
}

// MkdirLike implements storage.Host.
func (c *CrashFS) MkdirLike(name, _ string) error { return c.Mkdir(name) }

// Exchange implements storage.Host.
func (c *CrashFS) Exchange(a, b string) error {
	return c.record(func() error { return c.FS.Exchange(a, b) }, func() {
		node, partner := c.find(a), c.find(b)
		c.move(node, a, b)
		last := &c.changes[len(c.changes)-1]
		last.partner, last.formerName = partner, filepath.Base(a)
		last.from.entries[last.formerName] = partner
	})
}

// Remove implements storage.FS.
func (c *CrashFS) Remove(name string) error {
	return c.record(func() error { return c.FS.Remove(name) }, func() { c.move(c.find(name), name, "") })
}

// RemoveAll implements storage.FS, one entry at a time.
func (c *CrashFS) RemoveAll(name string) error {
	entries, _ := os.ReadDir(name) // A file has none.
	for _, entry := range entries {
		if err := c.RemoveAll(filepath.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	if err := c.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SyncDir implements storage.FS.
func (c *CrashFS) SyncDir(name string) error {
	return c.record(func() error { return lo.T2(os.Stat(name)).B }, func() {
		c.changes = append(c.changes, change{node: c.find(name), isSync: true})
	})
}

// Create implements storage.FS.
func (c *CrashFS) Create(name string) (storage.Writer, error) {
	w := &recordedFile{fs: c}
	err := c.record(func() (err error) {
		w.Writer, err = c.FS.Create(name)
		return err
	}, func() { w.node = c.add(name, false) })
	return w, err
}

type recordedFile struct {
	storage.Writer
	fs   *CrashFS
	node *inode
}

func (f *recordedFile) Write(p []byte) (int, error) {
	f.node.data = append(f.node.data, p...)
	return f.Writer.Write(p)
}

func (f *recordedFile) Sync() error {
	return f.fs.record(func() error { return nil }, func() {
		f.fs.changes = append(f.fs.changes, change{node: f.node, isSync: true, size: len(f.node.data)})
	})
}

// Rebuild fills dir with what a power cut after so many steps leaves. survives decides on each change that was not synced.
func (c *CrashFS) Rebuild(dir string, steps int, survives func() bool) error {
	type place struct {
		folder *inode
		name   string
	}
	changes, lastSync, sizes := c.changes[:c.initial+steps], map[*inode]int{}, map[*inode]int{}
	for i, change := range changes {
		if change.isSync && change.node != nil {
			lastSync[change.node], sizes[change.node] = i, change.size
		}
	}
	places, nodes := map[*inode]place{}, map[place]*inode{}
	for i, change := range changes {
		if change.isSync || i >= c.initial && i > max(lastSync[change.from], lastSync[change.to]) && !survives() {
			continue
		}
		if old := places[change.node]; nodes[old] == change.node {
			delete(nodes, old)
		}
		places[change.node] = place{change.to, change.name}
		nodes[places[change.node]] = change.node
		if change.partner != nil {
			places[change.partner] = place{change.from, change.formerName}
			nodes[places[change.partner]] = change.partner
		}
	}
	var write func(path string, node *inode) error
	write = func(path string, node *inode) error {
		if node.entries == nil {
			return os.WriteFile(path, node.data[:sizes[node]], 0o666)
		}
		err := os.MkdirAll(path, 0o777)
		for at, inside := range nodes {
			if at.folder == node && err == nil {
				err = write(filepath.Join(path, at.name), inside)
			}
		}
		return err
	}
	return write(dir, c.top)
}
