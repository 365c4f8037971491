package statement

import (
	"fmt"
	"iter"

	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/table"
)

// Statement is one of this package's types that embed Place.
type Statement interface{ place() *Place }

// Place is where a statement starts.
type Place struct{ Line int }

func (p *Place) place() *Place { return p }

// Error is a failure at a line of a script.
type Error struct {
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Blame gives err, unless it is nil, the statement's line.
func Blame(s Statement, err error) error {
	if err == nil {
		return nil
	}
	return &Error{s.place().Line, err}
}

type (
	// Create is CREATE TABLE or CREATE VIEW.
	Create struct {
		Place
		table.Definition
		// ViewColumns, if any, rename those of the query.
		ViewColumns               []string
		IfNotExists, HasLifecycle bool
	}
	// Drop is DROP TABLE or DROP VIEW.
	Drop struct {
		Place
		Table    string
		IfExists bool
	}
	// AlterPartitions is ALTER TABLE with ADD or DROP PARTITION.
	AlterPartitions struct {
		Place
		Table      string
		Partitions []table.Partition
		// Lenient is IF EXISTS or IF NOT EXISTS.
		Drop, Lenient bool
	}
	// AddColumns is ALTER TABLE with ADD COLUMNS.
	AddColumns struct {
		Place
		Table    string
		Columns  record.Schema
		Comments map[string]string
	}
	// Truncate is TRUNCATE TABLE.
	Truncate struct {
		Place
		Table      string
		Partitions []table.Partition
	}
	// Describe is DESC.
	Describe struct {
		Place
		Table string
	}
	// ShowTables is SHOW TABLES.
	ShowTables struct{ Place }
	// ShowPartitions is SHOW PARTITIONS.
	ShowPartitions struct {
		Place
		Table string
	}
	// Read is READ.
	Read struct {
		Place
		Table     string
		Columns   []string
		Partition table.Partition
		// Limit is negative if there is none.
		Limit int
	}
	// AddResource is ADD FILE, with a Path, or ADD TABLE.
	AddResource struct {
		Place
		Name, Path, Table string
		Partition         table.Partition
		Force             bool
	}
	// AddJar is ADD JAR.
	AddJar struct{ Place }
	// DropResource is DROP RESOURCE.
	DropResource struct {
		Place
		Name string
	}
	// ListResources is LIST RESOURCES.
	ListResources struct{ Place }
	// Set is SET or SETPROJECT. With no Name it lists the settings.
	Set struct {
		Place
		Name, Value string
		Project     bool
	}
	// Tunnel is TUNNEL UPLOAD or DOWNLOAD.
	Tunnel struct {
		Place
		Upload    bool
		Arguments []string
	}
	// Select is a query.
	Select struct {
		Place
		SQL string
	}
)

// All yields a script's statements, each before the next is read. An error comes last.
func All(script string) iter.Seq2[Statement, error] {
	return func(yield func(Statement, error) bool) {
		s := &scanner{script: script}
		for {
			for s.accept(";") {
				continue
			}
			if s.atEnd() {
				break
			}
			line, parsed := s.currentLine(), s.statement()
			if !s.atEnd() {
				s.expected("; or the end")
			}
			if s.err != nil {
				break
			}
			parsed.place().Line = line
			if !yield(parsed, nil) {
				return
			}
		}
		if s.err != nil {
			yield(nil, s.err)
		}
	}
}
