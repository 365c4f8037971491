package commit

import (
	"path/filepath"
	"strconv"

	"github.com/mr2/mr2/internal/storage"
)

// Planner collects the Moves of one Output. Names are relative to the output.
type Planner struct {
	*Output
	Moves     Moves
	exchanged map[string]bool
}

func (p *Planner) inWork(elements ...string) string {
	return filepath.Join(ControlName, p.staging.id, filepath.Join(elements...))
}

// Retire takes a file or folder away, to be deleted once the commit holds.
func (p *Planner) Retire(name string) {
	p.RetireTo(name, p.inWork(retiredName, strconv.Itoa(len(p.Moves.Retire))))
}

// RetireTo moves a file or folder into a folder that exists.
func (p *Planner) RetireTo(name, to string) {
	p.Moves.Retire = append(p.Moves.Retire, Move{From: name, To: to})
}

// Install moves a staged file or folder into a folder that exists.
func (p *Planner) Install(staged, name string) {
	p.Moves.Install = append(p.Moves.Install, Move{From: staged, To: name})
}

// Merge installs all that is staged below dir, beside what is there. It leaves out the folders that are exchanged.
func (p *Planner) Merge(dir string) error {
	for _, entry := range p.stagedIn(dir) {
		name := filepath.Join(dir, entry.name)
		if !entry.isDir {
			p.Install(name, name)
			continue
		}
		present, err := storage.Exists(p.FS, filepath.Join(p.Dir, name))
		switch {
		case err != nil || p.exchanged[name]:
		case present:
			err = p.Merge(name)
		default:
			p.Install(name, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Beside is the Policy of a folder that only gains files, whose names are all new.
type Beside struct{}

// Check implements Policy.
func (Beside) Check(*Output) error { return nil }

// Plan implements Policy.
func (Beside) Plan(o *Output) (Moves, error) {
	p := &Planner{Output: o}
	err := p.Merge(".")
	return p.Moves, err
}
