package commit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// Where the system can exchange two names at once, a folder is replaced so, and other programs
// see all of its old files or all of its new ones even if the job is killed.
//
// # Twins
//
// The new files get their names in a twin of the folder. Twins lie in a hidden folder beside the output,
// where no glob of the output reaches. After the exchange the twin has the old files, and goes with the staging folder.
//
// # Undoing
//
// The old folder is marked first. So the exchange has been made if, and only if, the mark is in the twin.
//
// # The output itself
//
// The control folder, with the journal, must stay in the output. So the output's twin has an empty
// stand-in for it, and the two are exchanged back at once. Recovery begins by finishing that step.
// Other hidden entries, such as the ledger, are moved across.

const oldMark = ".mr2-replaced"

// twinsOf returns the folder of a job's twins.
func twinsOf(dir, work string) string {
	return filepath.Join(filepath.Dir(dir), fmt.Sprintf(".mr2-%s-%.4x", filepath.Base(work), sha256.Sum256([]byte(filepath.Base(dir)))))
}

// wholeTwin names the twin of the output itself.
const wholeTwin = "all"

// Exchange plans that a folder's contents become what is staged in it, in one step. If it reports false, nothing is planned.
func (p *Planner) Exchange(folder string) bool {
	path, twin := filepath.Join(p.Dir, folder), strconv.Itoa(len(p.Moves.Exchange))
	if folder == "." {
		twin = wholeTwin
	}
	if !p.mayMove(path) || !p.exchanges() {
		return false
	}
	if storage.MkdirLike(p.FS, filepath.Join(twinsOf(p.Dir, p.work), twin), path) != nil {
		return false
	}
	if p.exchanged == nil {
		p.exchanged = map[string]bool{}
	}
	p.exchanged[folder] = true
	p.Moves.Exchange = append(p.Moves.Exchange, Move{From: twin, To: folder})
	return true
}

// mayMove reports false for a link, and for a folder that this process is in or that another job is staging in.
func (o *Output) mayMove(path string) bool {
	if storage.IsObject(path) {
		return false
	}
	resolved, err := o.FS.Resolve(path)
	current, currentErr := o.FS.Resolve(".")
	if err != nil || resolved != path || currentErr == nil && isInside(current, path) {
		return false
	}
	if path != o.Dir {
		return true
	}
	staging, err := o.FS.ReadDir(filepath.Join(o.Dir, ControlName))
	return err == nil && len(staging) == 1
}

// tryExchange exchanges two empty folders. That fails if the output's parent cannot be written, or is another file system.
func (o *Output) tryExchange() bool {
	trial := filepath.Join(twinsOf(o.Dir, o.work), "trial")
	_, err := storage.MkdirAll(o.FS, trial)
	if err == nil {
		err = o.FS.Mkdir(filepath.Join(o.work, "trial"))
	}
	return err == nil && storage.Exchange(o.FS, trial, filepath.Join(o.work, "trial")) == nil
}

// fillTwins moves the staged files to the twins, whose folders it lists for syncFolders. Nothing in the output changes.
func (r renamer) fillTwins(o *Output, exchanges []Move) (err error) {
	if len(exchanges) == 0 {
		return nil
	}
	twins := twinsOf(o.Dir, o.work)
	changed := []string{filepath.Dir(twins), twins}
	for _, m := range exchanges {
		twin := filepath.Join(twins, m.From)
		changed = append(changed, twin)
		for _, entry := range o.stagedIn(m.To) {
			name := filepath.Join(m.To, entry.name)
			if strings.HasPrefix(name, LedgerName) { // Its pages are installed afterwards.
				continue
			}
			if err := r.moveStaged(o, name, filepath.Join(twin, entry.name)); err != nil {
				return err
			}
		}
		if m.From != wholeTwin {
			continue
		}
		made, err := storage.MkdirAll(r.fs, filepath.Join(twin, o.relative(o.work)))
		if err == nil {
			o.twinLock, err = r.fs.Lock(context.Background(), twin) // Nobody else knows of it yet.
		}
		if err != nil {
			return err
		}
		changed = append(changed, made...)
	}
	for _, folder := range changed {
		o.folders[folder] = true
	}
	return nil
}

// moveStaged gives a staged file or folder a path in a twin, and each file in it its name.
func (r renamer) moveStaged(o *Output, name, to string) error {
	if !o.isStagedFolder(name) {
		return r.fs.Rename(o.Staged(name), to)
	}
	if err := r.fs.Rename(o.stagedFolder(name), to); err != nil {
		return err
	}
	r.nameFiles(o, name, to)
	return nil
}

// nameFiles ends the disguise of the files in a staged folder that now lies at a path, and syncs it.
// That goes on in the background until syncFolders, since there may be thousands of folders.
func (r renamer) nameFiles(o *Output, folder, path string) {
	delete(o.folders, o.stagedFolder(folder))
	folders, files := lo.FilterReject(o.stagedIn(folder), func(e stagedEntry, _ int) bool { return e.isDir })
	o.staging.syncs.Go(func() error {
		for _, file := range files {
			if err := r.fs.Rename(filepath.Join(path, disguise(file.name)), filepath.Join(path, file.name)); err != nil {
				return err
			}
		}
		return r.fs.SyncDir(path)
	})
	for _, inner := range folders {
		r.nameFiles(o, filepath.Join(folder, inner.name), filepath.Join(path, inner.name))
	}
}

// twinPair is a folder and its twin.
type twinPair struct{ folder, twin string }

func pairsOf(dir, work string, exchanges []Move) []twinPair {
	return lo.Map(exchanges, func(m Move, _ int) twinPair {
		return twinPair{filepath.Join(dir, m.To), filepath.Join(twinsOf(dir, work), m.From)}
	})
}

func (r renamer) exchange(dir, work string, exchanges []Move) error {
	pairs := pairsOf(dir, work, exchanges)
	for _, p := range pairs {
		if err := r.fs.Mkdir(filepath.Join(p.folder, oldMark)); err != nil {
			return err
		}
	}
	if err := r.sync(lo.Map(pairs, func(p twinPair, _ int) string { return p.folder })...); err != nil {
		return err
	}
	if err := r.swap(dir, work, pairs); err != nil {
		return err
	}
	for _, p := range pairs {
		if err := r.moveHidden(p.twin, p.folder); err != nil {
			return err
		}
	}
	return nil
}

// swap exchanges the pairs durably, and leaves the control folder in the output.
func (r renamer) swap(dir, work string, pairs []twinPair) error {
	var parents []string
	for _, p := range pairs {
		if err := storage.Exchange(r.fs, p.folder, p.twin); err != nil {
			return err
		}
		parents = append(parents, filepath.Dir(p.folder), filepath.Dir(p.twin))
	}
	if err := r.sync(parents...); err != nil || len(pairs) == 0 {
		return err
	}
	return r.reclaimControl(dir, work)
}

// reclaimControl brings the journal back into an output that has been exchanged with it.
func (r renamer) reclaimControl(dir, work string) error {
	twin := filepath.Join(twinsOf(dir, work), wholeTwin)
	isAway, err := storage.Exists(r.fs, filepath.Join(twin, ControlName, filepath.Base(work), intentName))
	if !isAway {
		return err
	}
	if err := storage.Exchange(r.fs, filepath.Join(dir, ControlName), filepath.Join(twin, ControlName)); err != nil {
		return err
	}
	return r.sync(dir, twin)
}

// moveHidden moves the dot files, which belong to nobody's output and so stay in it.
func (r renamer) moveHidden(from, to string) error {
	entries, err := r.fs.ReadDir(from)
	if err != nil {
		return err
	}
	var moves []Move
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") && !slices.Contains([]string{ControlName, storage.LockName, oldMark}, name) {
			moves = append(moves, Move{From: filepath.Join(from, name), To: filepath.Join(to, name)})
		}
	}
	return r.rename("", moves)
}

func (r renamer) exchangeBack(dir, work string, exchanges []Move) error {
	pairs := pairsOf(dir, work, exchanges)
	var exchanged []twinPair
	for _, p := range pairs {
		if _, err := r.fs.Stat(p.twin); err != nil {
			//nolint:errorlint // It must not pass for a missing output.
			return fmt.Errorf("it needs the hidden folder that the job made beside the output, so move the output back: %v", err)
		}
		isExchanged, err := storage.Exists(r.fs, filepath.Join(p.twin, oldMark))
		if isExchanged {
			exchanged = append(exchanged, p)
			err = r.moveHidden(p.folder, p.twin)
		}
		if err != nil {
			return err
		}
	}
	if err := r.swap(dir, work, exchanged); err != nil {
		return err
	}
	for _, p := range pairs {
		if err := r.fs.RemoveAll(filepath.Join(p.folder, oldMark)); err != nil {
			return err
		}
	}
	return r.sync(lo.Map(pairs, func(p twinPair, _ int) string { return p.folder })...)
}

// removeTwins is durable, since nothing leads to them once the staging folder has gone.
func (r renamer) removeTwins(dir, work string) error {
	twins := twinsOf(dir, work)
	if present, err := storage.Exists(r.fs, twins); !present {
		return err
	}
	if err := r.fs.RemoveAll(twins); err != nil {
		return err
	}
	return r.fs.SyncDir(filepath.Dir(twins))
}
