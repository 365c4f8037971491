package job

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
)

// noticeable is the time below which nobody asks why a job is slow, and its samples are too few to say.
const noticeable = 200 * time.Millisecond

func (r *Result) headline() string {
	return strings.Join(lo.Compact([]string{r.howFar(), r.slowestStage(), r.skew()}), " ")
}

func (r *Result) howFar() string {
	p := r.Progress
	switch {
	case r.Skipped != "":
		return fmt.Sprintf("Skipped: %s.", r.Skipped)
	case r.Status == StatusQueued:
		return "Waiting for room in its pool."
	case r.Status == StatusSucceeded:
		return fmt.Sprintf("Done in %s.", r.Elapsed.Round(time.Millisecond))
	case r.Status != StatusRunning:
		return fmt.Sprintf("Stopped at %d%%.", p.Percent())
	case p.Left == 0:
		return fmt.Sprintf("%d%% done.", p.Percent())
	}
	return fmt.Sprintf("%d%% done, with about %s left.", p.Percent(), max(time.Second, p.Left.Round(time.Second)))
}

func (r *Result) slowestStage() string {
	all := lo.SumBy(r.Stages, func(s Stage) time.Duration { return s.Time })
	if all < noticeable || r.Engine == "spark" { // A cluster's tasks are not sampled.
		return ""
	}
	slowest := lo.MaxBy(r.Stages, func(a, b Stage) bool { return a.Time > b.Time })
	return fmt.Sprintf("The stage %q takes %d%% of the time.", slowest.Name, 100*slowest.Time/all)
}

func (r *Result) skew() string {
	const uneven = 4
	if s, ok := lo.Find(r.Stages, func(s Stage) bool { return s.HotKey != nil }); ok {
		key := lo.Ternary(s.HotKey.Key == "", "One key", "The key "+s.HotKey.Key)
		mend := "One task reduces them all: use Combine or op.Aggregate, or a finer key."
		if s.Kind == "join" {
			mend = "If it stands for a missing value, filter it out before the join, or make it NULL."
		}
		return fmt.Sprintf("%s has %.0f%% of the rows of %q. %s", key, 100*s.HotKey.Share, s.Name, mend)
	}
	for _, s := range r.Stages {
		if t := lo.FromPtr(s.Spread); t.LongestTime > max(noticeable, r.Elapsed/uneven, uneven*t.MedianTime) {
			mend := lo.Ternary(s.Kind == "source", "Look for a file that cannot be split, or for slow rows.", "Look at its partitioner.")
			return fmt.Sprintf("One task of %q takes %s, and a typical one %s. %s",
				s.Name, t.LongestTime.Round(time.Millisecond), t.MedianTime.Round(time.Microsecond), mend)
		}
	}
	return ""
}
