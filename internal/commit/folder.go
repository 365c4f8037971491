package commit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// ErrExists marks an output that its mode does not allow to be written.
var ErrExists = errors.New("output exists")

// Mode is the Policy of a plain folder of files.
type Mode int

// The modes.
const (
	FailIfPresent Mode = iota
	Replace
	ReplacePartitions
	Append
)

// SuccessName is the file that marks a complete output. Its text tells a folder
// that mr2 wrote from one that Hadoop or Spark did.
const SuccessName = "_SUCCESS"

const (
	successPrefix = "mr2 output "
	successText   = successPrefix + "1\n"
)

// contents lists a folder without its dot files, which belong to nobody's output.
func contents(f storage.FS, dir string) ([]fs.DirEntry, error) {
	entries, err := f.ReadDir(dir)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") }), err
}

// Check implements Policy.
func (m Mode) Check(o *Output) error { return Described{Mode: m}.Check(o) }

// Plan implements Policy.
func (m Mode) Plan(o *Output) (Moves, error) { return Described{Mode: m}.Plan(o) }

// Described is a Mode whose marker says, after its first line, what the files hold.
type Described struct {
	Mode
	// Describe is given what the marker says of the files that are there, which is nil if there are none,
	// and returns what it says from now on. An error refuses the output.
	Describe func(o *Output, present []byte) ([]byte, error)
	// Approve, if set, has the last word before the commit. It returns folders that go although they get no files.
	Approve func(o *Output) (dropped []string, _ error)
}

// Check implements Policy.
func (d Described) Check(o *Output) error {
	_, err := d.marker(o)
	return err
}

func (d Described) marker(o *Output) ([]byte, error) {
	present, err := d.description(o)
	if err != nil || d.Describe == nil {
		return []byte(successText), err
	}
	description, err := d.Describe(o, present)
	return append([]byte(successText), description...), err
}

// Description returns what an output's marker says of its files.
func Description(o *Output) ([]byte, error) { return Append.description(o) }

func (m Mode) description(o *Output) ([]byte, error) {
	entries, err := contents(o.FS, o.Dir)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	if m == FailIfPresent {
		return nil, fmt.Errorf("%w: %s is not empty, and the job may neither overwrite nor append: see files.Overwrite, "+
			"OverwritePartitions and Append", ErrExists, storage.DisplayPath(o.Dir))
	}
	marker, err := storage.ReadFile(o.FS, filepath.Join(o.Dir, SuccessName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !bytes.HasPrefix(marker, []byte(successPrefix)) {
		return nil, fmt.Errorf("%w: %s holds files that mr2 did not write, so it is left alone", ErrExists, storage.DisplayPath(o.Dir))
	}
	_, description, _ := bytes.Cut(marker, []byte("\n"))
	return append([]byte{}, description...), nil
}

// Plan implements Policy. The marker leaves first and arrives last.
func (d Described) Plan(o *Output) (Moves, error) {
	marker, err := d.marker(o)
	if err != nil {
		return Moves{}, err
	}
	present, err := contents(o.FS, o.Dir)
	if err != nil {
		return Moves{}, err
	}
	var dropped []string
	if d.Approve != nil {
		if dropped, err = d.Approve(o); err != nil {
			return Moves{}, err
		}
	}
	p := &Planner{Output: o}
	isNew := len(present) == 0 && len(o.made) > 0
	if (d.Mode == Replace || isNew) && p.Exchange(".") {
		return p.Moves, o.Put(SuccessName, marker)
	}
	if len(present) > 0 {
		p.Retire(SuccessName)
	}
	present = slices.DeleteFunc(present, func(e fs.DirEntry) bool { return e.Name() == SuccessName })
	if d.Mode == Replace {
		for _, entry := range present {
			p.Retire(entry.Name())
		}
		present = nil
	}
	for _, dir := range dropped {
		p.Retire(dir)
	}
	if err := d.merge(p, ".", present); err != nil {
		return Moves{}, err
	}
	p.Install(SuccessName, SuccessName)
	return p.Moves, o.Put(SuccessName, marker)
}

// merge installs the staged folder dir over what is present there and stays.
func (m Mode) merge(p *Planner, dir string, present []fs.DirEntry) error {
	staged := p.stagedIn(dir)
	exists := make(map[string]bool, len(present))
	replaces := m == ReplacePartitions && slices.ContainsFunc(staged, func(e stagedEntry) bool { return !e.isDir })
	if replaces && dir != "." && p.Exchange(dir) {
		return nil
	}
	for _, entry := range present {
		if replaces {
			p.Retire(filepath.Join(dir, entry.Name()))
			continue
		}
		exists[entry.Name()] = true
		if entry.IsDir() {
			p.folderCases[strings.ToLower(filepath.Join(p.Dir, dir, entry.Name()))] = filepath.Join(p.Dir, dir, entry.Name())
		}
	}
	free := firstFree(lo.Filter(present, func(e fs.DirEntry, _ int) bool { return exists[e.Name()] }))
	for _, entry := range staged {
		name := filepath.Join(dir, entry.name)
		switch {
		case !entry.isDir:
			p.Install(name, filepath.Join(dir, renumber(entry.name, free)))
		case !exists[entry.name]:
			if err := p.claim(filepath.Join(p.Dir, name)); err != nil {
				return err
			}
			p.Install(name, name)
		default:
			inside, err := contents(p.FS, filepath.Join(p.Dir, name))
			if err == nil {
				err = m.merge(p, name, inside)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (m Mode) appends() bool { return m == Append }

// firstFree returns the number after those of a folder's files. One with its job's name in it takes none.
func firstFree(present []fs.DirEntry) (free int) {
	for _, entry := range present {
		if _, number, after := splitNumber(entry.Name()); !entry.IsDir() && !strings.HasPrefix(after, jobSeparator) {
			n, _ := strconv.Atoi(number)
			free = max(free, n+min(1, len(number)))
		}
	}
	return free
}

// splitNumber cuts a name such as part-00012.csv.gz around its task number.
func splitNumber(name string) (before, number, after string) {
	start := strings.LastIndexByte(name, '-') + 1
	after = strings.TrimLeft(name[start:], "0123456789")
	return name[:start], name[start : len(name)-len(after)], after
}

// renumber moves an appended file's number past those of the files already there.
func renumber(name string, by int) string {
	before, number, after := splitNumber(name)
	n, _ := strconv.Atoi(number) // Every staged file has one.
	return fmt.Sprintf("%s%0*d%s", before, len(number), n+by, after)
}
