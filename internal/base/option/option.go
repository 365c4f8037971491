// Package option is the machinery behind each public package's Option.
package option

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mr2/mr2/internal/base/opaque"
)

// Use is a set of things that options are given to, such as sources and sinks. Each package numbers its own bits.
type Use uint32

// Option changes settings of type S. A public package declares `type Option opaque.Box[*option.Option[S]]`.
type Option[S any] struct {
	// call is its name, and perhaps a space and its arguments.
	call  string
	uses  Use
	apply func(*S) error
}

// New returns an option that can be refused.
func New[S any](call string, uses Use, apply func(*S) error) opaque.Box[*Option[S]] {
	return opaque.Wrap(&Option[S]{call, uses, apply})
}

// Setter returns an option that cannot be refused.
func Setter[S any](call string, uses Use, set func(*S)) opaque.Box[*Option[S]] {
	return New(call, uses, func(s *S) error {
		set(s)
		return nil
	})
}

// Apply applies the options in order, skipping zero values, and joins their faults.
// It returns their calls, by which a checkpoint knows that a job has changed.
func Apply[S any, B opaque.Boxed[*Option[S]]](settings *S, use Use, options []B) (calls []string, err error) {
	var faults []error
	for _, boxed := range options {
		o := opaque.Open(boxed)
		if o == nil {
			continue
		}
		if o.uses&use == 0 {
			name, _, _ := strings.Cut(o.call, " ")
			faults = append(faults, fmt.Errorf("the option %s does not apply to it", name))
			continue
		}
		faults = append(faults, o.apply(settings))
		calls = append(calls, o.call)
	}
	return calls, errors.Join(faults...)
}
