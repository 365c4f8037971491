package checkpoint

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// stored is an exec.Result.
type stored struct {
	// Input is the digest of all that it was computed from.
	Input string
	// ID tells it from another result of the same input, since user code need not give the same rows twice.
	ID          string
	Blocks      []storedBlocks
	Parts       []exec.Part
	Totals      task.Totals
	Rejected    map[task.Rejecter]task.Rejected
	Fingerprint exec.Fingerprint
}

type storedBlocks struct {
	Stage, Input int
	Kept         shuffle.Kept
}

func nameOf(spec exec.Spec) string { return fmt.Sprintf("task-%d-%d", spec.Phase, spec.Indexes[0]) }

func (c *Checkpoint) digest(spec exec.Spec, input string) string {
	return Digest(c.identity.Program, c.identity.Settings, c.identity.Plan,
		fmt.Sprintf("{%d %d %v}", spec.Phase, spec.Ordinal, spec.Indexes), input)
}

// Save stores a result, none of whose parts is held in this process, and returns an ID for it.
func (c *Checkpoint) Save(spec exec.Spec, input string, result *exec.Result) (id string, _ error) {
	s := stored{
		Input: c.digest(spec, input), ID: rand.Text(),
		Parts: result.Parts, Totals: result.Totals, Rejected: result.Rejected, Fingerprint: result.Fingerprint,
	}
	for _, b := range result.Blocks {
		s.Blocks = append(s.Blocks, storedBlocks{b.Stage, b.Input, b.Kept()})
	}
	return s.ID, c.write(nameOf(spec), s)
}

// Miss says why a stored result cannot be used.
type Miss struct{ Reason string }

func (m *Miss) Error() string { return m.Reason }

// Load returns a task's result with its files staged, and its ID. It returns nil if none was stored, and
// a Miss, before anything has changed, if that is of no use. approve has the last word before that. It takes one buffer.
func (c *Checkpoint) Load(
	t *task.Task, spec exec.Spec, input string, links exec.Links, approve func(*exec.Result) error,
) (_ *exec.Result, id string, _ error) {
	var s stored
	if err := c.read(nameOf(spec), &s); errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	} else if err == nil && s.Input != c.digest(spec, input) {
		return nil, "", &Miss{"their input has changed"}
	} else if err != nil {
		return nil, "", &Miss{"they were damaged"}
	}
	result, err := c.verify(t, &s, links)
	if err != nil {
		return nil, "", cmp.Or[error](t.Poll(), &Miss{"they were damaged"})
	} else if err := approve(result); err != nil {
		return nil, "", err
	} else if !t.Env.Rejections.Add(s.Rejected, 1) {
		t.Env.Rejections.Add(s.Rejected, -1)
		return nil, "", &Miss{"they rejected more rows than are left to reject"}
	}
	for _, part := range s.Parts {
		for i := range part.Files {
			file := &part.Files[i]
			if err := links.Destinations[part.Stage].(task.Restager).Restage(part.Task, file, filepath.Join(c.dir, file.Kept)); err != nil {
				return nil, "", fmt.Errorf("%w: %w", exec.ErrNotUndone, err)
			}
		}
	}
	return result, s.ID, nil
}

func (c *Checkpoint) verify(t *task.Task, s *stored, links exec.Links) (*exec.Result, error) {
	defer t.Mark()()
	result := &exec.Result{Parts: s.Parts, Totals: s.Totals, Rejected: s.Rejected, Fingerprint: s.Fingerprint, IsReused: true}
	buffer := t.Buffer()
	for _, b := range s.Blocks {
		output, err := links.Intakes[b.Stage].Reopen(t, b.Kept, buffer)
		result.Blocks = append(result.Blocks, exec.Blocks{Inlet: plan.Inlet{Stage: b.Stage, Input: b.Input}, Output: output})
		if err != nil {
			return nil, err
		}
	}
	for _, part := range s.Parts {
		for _, file := range part.Files {
			opened, err := c.fs.Open(filepath.Join(c.dir, file.Kept))
			if err != nil {
				return nil, err
			}
			if sum, err := checksum(opened, buffer, t.Poll); err != nil || sum.Sum64() != file.Checksum {
				return nil, errDamaged
			}
		}
	}
	return result, nil
}

// checksum closes the file.
func checksum(file io.ReadCloser, buffer []byte, poll func() error) (*xxh3.Hasher, error) {
	defer file.Close() //nolint:errcheck // It was only read.
	for hash := xxh3.New(); ; {
		n, err := file.Read(buffer)
		_, _ = hash.Write(buffer[:n])
		if errors.Is(err, io.EOF) {
			return hash, nil
		} else if err = cmp.Or(err, poll()); err != nil {
			return nil, err
		}
	}
}

// Executable returns the identity of this program.
func Executable() (string, error) {
	path, err := os.Executable()
	if runtime.GOOS == "linux" { // A deployment may have put another program under its name.
		path, err = "/proc/self/exe", nil
	}
	file, openErr := os.Open(path)
	if err = cmp.Or(err, openErr); err != nil {
		return "", err
	}
	sum, err := checksum(file, make([]byte, 256<<10), func() error { return nil })
	if err != nil {
		return "", err
	}
	return fmt.Sprint("executable ", sum.Sum128()), nil
}
