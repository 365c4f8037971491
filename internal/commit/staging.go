package commit

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/internal/storage"
)

// Outputs is where a process stages files: a job's Transaction, or an Attempt.
type Outputs interface {
	// Add prepares staging in dir.
	Add(ctx context.Context, dir string, policy Policy) (*Output, error)
	Commit(ctx context.Context) error
	// Close is always called last.
	Close()
}

type staging struct {
	fs storage.FS
	id string
	// syncs run while tasks go on writing, which hides most of their cost.
	syncs errgroup.Group

	// mu is held for reading while staging changes, and for writing to end it.
	mu      sync.RWMutex
	outputs []*Output
	ended   bool
}

var errEnded = errors.New("the job has ended")

func (s *staging) add(open func(*Output) error) (*Output, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, errEnded
	}
	o := &Output{
		staging: s, FS: s.fs, folders: map[string]bool{}, folderCases: map[string]string{},
		staged: map[string]map[string]bool{}, uploads: map[string]Move{}, firstFree: map[string]int{},
	}
	o.exchanges = sync.OnceValue(o.tryExchange)
	err := open(o)
	s.outputs = append(s.outputs, o)
	return o, err
}

// inBackground starts work whose failure fails the commit, and reports false if staging has ended.
func (s *staging) inBackground(work func() error) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.ended {
		s.syncs.Go(work)
	}
	return !s.ended
}

// end stops staging and waits for the files' syncs.
func (s *staging) end() error {
	s.mu.Lock()
	s.ended = true
	s.mu.Unlock()
	return s.syncs.Wait()
}

// flush ends staging with its files durable, and its folders as syncFolders has it.
func (s *staging) flush(withStaged bool) error {
	err := s.end()
	for i := 0; i < len(s.outputs) && err == nil; i++ {
		err = s.outputs[i].syncFolders(withStaged)
	}
	return err
}
