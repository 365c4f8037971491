package job

import (
	"time"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/internal/task"
)

// Spread compares the largest of the tasks that start at a stage, running ones included, with a typical one.
type Spread struct {
	MedianRecords int64         `json:"medianRecords"`
	MostRecords   int64         `json:"mostRecords"`
	MedianTime    time.Duration `json:"medianTime"`
	LongestTime   time.Duration `json:"longestTime"`
}

func spreadOf(s engine.Spread) *Spread {
	if s == (engine.Spread{}) {
		return nil
	}
	return new(Spread(s))
}

// HotKey is a key that has at least 30% of a stage's rows, of which there are a thousand or more.
type HotKey struct {
	// Share is between 0 and 1, and comes from a sample.
	Share float64 `json:"share"`
	// Key is empty without [ShowHotKeys], and for one of over 200 bytes.
	Key string `json:"key,omitempty"`
}

// ShowHotKeys puts the value of each [HotKey] into the job's result, and so onto its page. Without it, that data stays out.
func ShowHotKeys() Option { return option(func(c *runmode.Options) { c.ShowsHotKeys = true }) }

func hotKeyOf(s *plan.Stage, hot task.HotKey, showsKey bool) *HotKey {
	const leastShare, leastRows = 0.3, 1000
	found := &HotKey{Share: float64(hot.Rows) / float64(max(1, hot.Of))}
	if found.Share < leastShare || hot.Of < leastRows {
		return nil
	}
	if showsKey && hot.Encoded != "" {
		found.Key = s.Shuffle.Key.Describe([]byte(hot.Encoded))
	}
	return found
}
