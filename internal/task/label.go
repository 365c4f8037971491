package task

import (
	"reflect"

	"github.com/mr2/mr2/internal/schema"
)

// Label names a labelled output that stages write to.
type Label struct {
	Name string
	Row  reflect.Type
	// Handle is the public type that the label was made as.
	Handle reflect.Type
}

// HasLabel is implemented only by types that are defined as Labelled.
type HasLabel interface{ ownLabel() Label }

// Labelled is the storage of a public output, as Handle is of a resource.
type Labelled struct{ labelled }

type labelled struct{ label Label }

func (l labelled) ownLabel() Label { return l.label }

// NewLabelled returns the storage of a label.
func NewLabelled(label Label) Labelled { return Labelled{labelled{label}} }

// LabelOf returns the label behind an output.
func LabelOf(output HasLabel) Label { return output.ownLabel() }

// Outlet is where one task writes the rows of one labelled output.
type Outlet struct {
	Label
	Schema *schema.Columns
	// Route is its number among the plan's.
	Route int
	// Write takes the row that was stored in Slot.
	Slot  schema.Ref
	Write func() error
}
