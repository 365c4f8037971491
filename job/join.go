package job

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
)

// Join says which way a join went, and from what sizes.
type Join struct {
	// Way is "shared table", "windowed" or "partitioned". It is "measuring" until the first side has been stored.
	Way string `json:"way"`
	// First is the side that was stored first, as the smaller: "left" or "right". A shared table is made of it.
	First string `json:"first"`
	// These count what was stored of each side. That is nothing of a side that streams past a shared table, and little past a window.
	LeftRows   int64 `json:"leftRows"`
	LeftBytes  int64 `json:"leftBytes"`
	RightRows  int64 `json:"rightRows"`
	RightBytes int64 `json:"rightBytes"`
	// Dropped counts the rows that a filter of the first side's keys kept out of the shuffle.
	Dropped int64 `json:"dropped"`
}

func joinOf(s *plan.Stage, snapshot engine.Snapshot) *Join {
	j := snapshot.Joins[s.ID]
	switch j.Way {
	case plan.Undecided:
		return nil
	case plan.Shared: // It may have sent on the keys that matched, which are no rows.
		j.Sides[1-j.First] = shuffle.Measure{}
	}
	return &Join{
		Way: string(j.Way), First: join.SideName(j.First), Dropped: snapshot.Stages[s.ID].Dropped,
		LeftRows: j.Sides[join.LeftSide].Records, LeftBytes: j.Sides[join.LeftSide].Bytes,
		RightRows: j.Sides[join.RightSide].Records, RightBytes: j.Sides[join.RightSide].Bytes,
	}
}

// String says all of that in a line.
func (j *Join) String() string {
	size := func(rows, bytes int64) string {
		return fmt.Sprintf("%s %s, %s", humanize.Comma(rows), english.PluralWord(int(rows), "row", ""), pool.Size(bytes))
	}
	sizes := map[string]string{"left": size(j.LeftRows, j.LeftBytes), "right": size(j.RightRows, j.RightBytes)}
	switch plan.Way(j.Way) {
	case plan.Shared:
		return fmt.Sprintf("a shared table of the %s side: %s", j.First, sizes[j.First])
	case plan.Windowed:
		strays := lo.Ternary(j.First == "left", j.RightRows, j.LeftRows)
		return fmt.Sprintf("a window on the %s side: %s; %s of the other side out of key order",
			j.First, sizes[j.First], humanize.Comma(strays))
	case plan.Partitioned:
		return fmt.Sprintf("partitioned: left %s; right %s; %s dropped before the shuffle",
			sizes["left"], sizes["right"], humanize.Comma(j.Dropped))
	}
	return fmt.Sprintf("measuring the %s side", j.First)
}
