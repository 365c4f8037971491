package engine

import (
	"testing"
	"time"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// BenchmarkATickOfTheWatch reports the share of a task's time that goes to waking the watch, sampling the task and publishing its figures.
func BenchmarkATickOfTheWatch(b *testing.B) {
	OK(b, InTask(NewJob(b, 16<<20), pool.Need{}, func(step *task.Step) error {
		w := newWatch(b.Context(), &Config{TaskTimeout: time.Hour}, nil)
		w.activities[&activity{attempt: &attempt{task: step.Task, lastSeen: time.Now()}}] = true
		ticks, done := make(chan time.Time), make(chan bool)
		defer close(ticks)
		go func() {
			for now := range ticks {
				w.poke(now)
				done <- true
			}
		}()
		for b.Loop() {
			ticks <- time.Now()
			<-done
			if err := step.Task.Poll(); err != nil {
				return err
			}
		}
		return nil
	}))
	b.ReportMetric(100*b.Elapsed().Seconds()/float64(b.N)/maxTick.Seconds(), "%time")
}
