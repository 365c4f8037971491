// Package lake reads, writes and maintains Iceberg tables. Package iceberg is its public face.
package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
)

// Settings are a table and the options of a source, a sink or a job of maintenance.
type Settings struct {
	Catalog catalog.Catalog
	Name    string
	// Calls describe the options, for a checkpoint.
	Calls []string

	Snapshot                func(*table.Table) (*table.Snapshot, error)
	Conditions              []func(*schema.Shape) (*dataset.Condition, error)
	OnlyNew, IgnoresChanges bool

	Mode                 Mode
	Creates, AddsColumns bool
	PartitionBy          []string
	Key                  []string
	DeleteWhen           string
}

// Mode is what a commit does to the rows that the table has.
type Mode int

// The modes.
const (
	Appending Mode = iota
	Replacing
	ReplacingPartitions
	Upserting
	deleting
	compacting
)

// SetMode refuses a second mode.
func (s *Settings) SetMode(m Mode) error {
	if s.Mode != Appending && s.Mode != m {
		return errors.New("only one of Replace, ReplacePartitions and Upsert can be given")
	}
	s.Mode = m
	return nil
}

// Validate refuses a table that cannot be, and options that do not go together.
func (s *Settings) Validate() error {
	switch {
	case s.Catalog == nil:
		return errors.New("the catalog is nil")
	case len(s.identifier()) < 2 || slices.Contains(s.identifier(), ""):
		return fmt.Errorf("%q is not a namespace and a table, such as default.orders", s.Name)
	case s.DeleteWhen != "" && s.Mode != Upserting:
		return errors.New("the option DeleteWhen needs Upsert, which names the key")
	case s.IgnoresChanges && !s.OnlyNew:
		return errors.New("the option IgnoreChanged needs OnlyNew")
	case s.OnlyNew && s.Snapshot != nil:
		return errors.New("the option OnlyNew reads up to the current snapshot, so it cannot go with AtSnapshot or AtTime")
	}
	return nil
}

func (s *Settings) identifier() table.Identifier { return strings.Split(s.Name, ".") }

func (s *Settings) load(ctx context.Context) (*table.Table, error) {
	t, err := s.Catalog.LoadTable(ctx, s.identifier())
	if err != nil {
		return nil, fmt.Errorf("the Iceberg table %s: %w", s.Name, err)
	}
	return t, nil
}
