// Command clickstream reports, for each day on which sessions began: the sessions, their users and
// cents, the 90th percentile of their length, and the commonest first page.
package main

import (
	"context"
	"flag"
	"iter"
	"log"
	"path/filepath"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

type event struct {
	ID    string
	Time  time.Time
	User  struct{ ID int64 }
	Page  string
	Cents *int64
}

type click struct {
	User, Cents int64
	Time        time.Time
	Page        string
}

type session struct {
	click // The first, with the cents of all.
	End   time.Time
}

type day struct {
	Sessions, Users, Cents, Milliseconds int64
	Page                                 string
}

func byID(_ int64, e event) (string, click) {
	return e.ID, click{e.User.ID, lo.FromPtr(e.Cents), e.Time, e.Page}
}

func sumUp(_ int64, clicks iter.Seq[click]) (s session) {
	for c := range clicks {
		if s.End.IsZero() {
			s.click = c
		} else {
			s.Cents += c.Cents
		}
		s.End = c.Time
	}
	return s
}

func startDay(s session) day {
	return day{Cents: s.Cents, Milliseconds: s.End.Sub(s.Time).Milliseconds(), Page: s.Page}
}

func report(in, out string) pipeline.Pipeline {
	events := pipeline.From(files.ReadJSON[event](filepath.Join(in, "events-*.jsonl.gz")))
	clicks := op.Distinct(op.MapPairs(events, byID)) // Some events are sent twice.
	byUser := op.KeyBy(clicks, func(c click) int64 { return c.User })
	sessions := op.Sessions(byUser, func(c click) time.Time { return c.Time }, 12*time.Hour, sumUp)
	byDay := op.KeyBy(sessions, func(s session) scalar.Date { return scalar.DateOf(s.Time) })
	return op.Aggregate(byDay, startDay,
		op.Count("Sessions"), op.DistinctCount("Users", func(s session) int64 { return s.User }),
		op.Sum("Cents"), op.Quantile("Milliseconds", 0.9), op.Commonest("Page"),
	).To(files.WriteTSV(out))
}

func main() {
	in, out := flag.String("in", ".", "the folder of events-*.jsonl.gz"), flag.String("out", "report", "a new folder")
	flag.Parse()
	if _, err := job.Run(context.Background(), report(*in, *out)); err != nil {
		log.Fatal(err)
	}
}
