package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Mode says which engine runs a plan.
type Mode string

// The modes, as ModeSetting spells them.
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

// Mode returns the mode that the settings ask for.
func (p *Plan) Mode() (Mode, error) { return ParseMode(p.Settings[ModeSetting]) }

// CheckSQL returns an error if the plan needs a setting to run as SQL, and lacks it.
func (p *Plan) CheckSQL() error {
	lacks := func(setting string) bool { return !strings.EqualFold(p.Settings[setting], "true") }
	if p.RunsCommands && lacks(streamSetting) {
		return fmt.Errorf("a stream job needs %s=true to run as SQL", streamSetting)
	}
	for _, s := range p.Stages {
		if s.Shuffle != nil && !s.Shuffle.Group.IsWhole() && s.Node.clusters == nil && lacks(groupSetting) {
			return fmt.Errorf("stage %q has a secondary sort, which needs %s=true to run as SQL", s.Name, groupSetting)
		}
	}
	return nil
}

// SQLColumn is a column that stands for a key's leaf, or for a part of one.
type SQLColumn struct {
	codec.SortColumn
	Name string
	// Type is BLOB for a string, which may not be UTF-8, and for the key format of what SQL has no exact type for.
	Type string
}

// SQLColumns returns the key's columns in sort order. A time is its microseconds and then the nanoseconds left.
func (s *Shuffle) SQLColumns() (columns []SQLColumn) {
	for _, c := range s.Key.Order() {
		leaf := s.Key.Shape.Leaves[c.Leaf]
		kind := leaf.Type.NonNull().Kind
		types := map[schema.Kind]string{schema.Bool: "BOOLEAN", schema.Int: "BIGINT", schema.Uint: "UBIGINT", schema.Float: "DOUBLE", schema.Time: "TIMESTAMP"}
		if columns = append(columns, SQLColumn{c, "k_" + leaf.Name, cmp.Or(types[kind], "BLOB")}); kind == schema.Time {
			columns = append(columns, SQLColumn{c, "ns_" + leaf.Name, "INTEGER"})
		}
	}
	return columns
}

// SQLInput names the table function that yields the records of the shuffle before s.
func (s *Stage) SQLInput() string { return fmt.Sprint("shuffle_", s.ID+1) }

// SQL returns the query that sorts that shuffle. SQL's sort is not stable, so task and position break ties.
func (s *Stage) SQL() string {
	order := lo.Map(s.Shuffle.SQLColumns(), func(c SQLColumn, _ int) string {
		return task.Identifier(c.Name) + lo.Ternary(c.Descending, " DESC NULLS LAST, ", " ASC NULLS FIRST, ")
	})
	return fmt.Sprintf(`SELECT record FROM %s() ORDER BY reducer, %stask, "position"`, s.SQLInput(), strings.Join(order, ""))
}
