// Package sqlplan says when a plan can run as SQL, and writes its shuffles as queries. It links no SQL engine.
package sqlplan

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/sqltext"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
)

// Mode says which engine runs a plan.
type Mode string

// The modes, as ModeSetting writes them.
const (
	Lot    Mode = "lot"
	SQL    Mode = "sql"
	Hybrid Mode = "hybrid"
)

// The original's settings.
const (
	ModeSetting   = "odps.mr.run.mode"
	streamSetting = "odps.mr.sql.stream.enable"
	groupSetting  = "odps.mr.sql.group.enable"
)

// ParseMode takes empty text for Lot.
func ParseMode(text string) (Mode, error) {
	if mode := cmp.Or(Mode(strings.ToLower(text)), Lot); mode == Lot || mode == SQL || mode == Hybrid {
		return mode, nil
	}
	return Lot, fmt.Errorf("the run mode (%s) is %q, expected lot, sql or hybrid", ModeSetting, text)
}

// The errors of jobs that use the SQL engine.
var (
	// ErrFailed marks a failure of the engine rather than of the user's code.
	ErrFailed = errors.New("the SQL engine failed")
	// ErrMissing says that the job was not given the engine.
	ErrMissing = errors.New("the job needs the SQL engine: give it the option sqlmode.Use")
)

// Explain describes a plan for people, with its queries if its settings ask for SQL. notes has more to say, by the names of stages.
func Explain(p *plan.Plan, notes map[string][]string) string {
	mode, _ := ParseMode(p.Settings[ModeSetting])
	return p.Explain(func(s *plan.Stage) []string {
		if mode == Lot || !s.IsSorted() {
			return notes[s.Name]
		}
		return append([]string{Sort(s)}, notes[s.Name]...)
	})
}

// Check returns an error if the plan needs a setting to run as SQL, and lacks it.
func Check(p *plan.Plan) error {
	lacks := func(setting string) bool { return !strings.EqualFold(p.Settings[setting], "true") }
	if p.RunsCommands && lacks(streamSetting) {
		return fmt.Errorf("a stream job needs %s=true to run as SQL", streamSetting)
	}
	for _, s := range p.Stages {
		if s.IsSorted() && !s.Shuffle.Group.IsWhole() && s.Node.Clusters == nil && s.Node.Op == "" && lacks(groupSetting) {
			return fmt.Errorf("stage %q has a secondary sort, which needs %s=true to run as SQL", s.Name, groupSetting)
		}
	}
	return nil
}

// Column is a column that stands for a key's leaf, or for a part of one.
type Column struct {
	codec.SortColumn
	Name string
	// Type is BLOB for a string, which may not be UTF-8, and for the key format of what SQL has no exact type for.
	Type string
}

// KeyColumns returns the key's columns in sort order. A time is its microseconds and then the nanoseconds left.
func KeyColumns(s *plan.Shuffle) (columns []Column) {
	for _, c := range s.Key.Order() {
		leaf := s.Key.Shape.Leaves[c.Leaf]
		kind := leaf.Type.NonNull().Kind
		types := map[schema.Kind]string{
			schema.Bool:  "BOOLEAN",
			schema.Int:   "BIGINT",
			schema.Uint:  "UBIGINT",
			schema.Float: "DOUBLE",
			schema.Time:  "TIMESTAMP",
		}
		columns = append(columns, Column{c, "k_" + leaf.Name, cmp.Or(types[kind], "BLOB")})
		if kind == schema.Time {
			columns = append(columns, Column{c, "ns_" + leaf.Name, "INTEGER"})
		}
	}
	return columns
}

// Input names the table function that yields the records of the shuffle before s.
func Input(s *plan.Stage) string { return fmt.Sprint("shuffle_", s.ID+1) }

// Sort returns the query that sorts that shuffle. SQL's sort is not stable, so task and position break ties.
func Sort(s *plan.Stage) string {
	order := lo.Map(KeyColumns(s.Shuffle), func(c Column, _ int) string {
		name := sqltext.Identifier(c.Name)
		if c.Type == "BLOB" {
			name = "encode(" + name + ")"
		}
		if c.Descending {
			return name + " DESC NULLS LAST, "
		}
		return name + " ASC NULLS FIRST, "
	})
	return fmt.Sprintf(`SELECT encode(record) AS record FROM %s() ORDER BY reducer, %stask, "position"`, Input(s), strings.Join(order, ""))
}
