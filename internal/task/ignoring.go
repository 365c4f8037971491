package task

import (
	"github.com/mr2/mr2/internal/schema"
)

// Ignoring returns a sink that stores nothing and answers each pair with err, which may be nil.
func Ignoring(name string, err error) *Sink {
	return &Sink{Name: name, Shared: true, Bind: func(Pairs) (Binding, error) {
		return Binding{Open: func(*Job) (Destination, error) { return ignoring{err}, nil }}, nil
	}}
}

// Dropping returns a destination that stores nothing.
func Dropping() Destination { return ignoring{} }

type ignoring struct{ err error }

func (i ignoring) NewWriter(*Step) (Writer, error) { return i, nil }
func (i ignoring) Accept(_, _ schema.Ref) error    { return i.err }
func (ignoring) Close() (Part, error)              { return Part{}, nil }
func (ignoring) Discard() error                    { return nil }
func (ignoring) Keep(int, Part)                    {}

// Restage implements Restager.
func (ignoring) Restage(int, *StagedFile, string) error { return nil }
