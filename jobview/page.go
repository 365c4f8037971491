package jobview

import (
	_ "embed"
	"errors"
	"html/template"
	"io"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/job"
)

//go:embed page.html
var pageTemplate string

//go:embed refresh.js
var refreshScript string

// WritePage writes a job's page as one HTML file.
func WritePage(w io.Writer, result *job.Result) error {
	if result == nil {
		return errors.New("there is no job to show")
	}
	return render(w, page{Job: result})
}

// page shows Job or, without one, the list of Jobs.
type page struct {
	Served, IsUnknown bool
	Job               *job.Result
	Jobs              []*job.Result
}

// Refreshes reports whether what the page shows can still change.
func (p page) Refreshes() bool {
	return p.Served && !p.IsUnknown && (p.Job == nil || !p.Job.Progress.Ended)
}

func render(w io.Writer, p page) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"count": humanize.Comma, "size": pool.Size, "duration": rounded, "graph": newGraph, "timeline": newTimeline,
		"some": func(n int64, noun string) string {
			return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
		},
		"int64":     func(n int) int64 { return int64(n) },
		"percent":   func(share float64) float64 { return math.Round(100 * share) },
		"ratio":     func(s *job.Spread) float64 { return float64(s.MostRecords) / float64(s.MedianRecords) },
		"script":    func() template.JS { return template.JS(refreshScript) },
		"running":   attemptsThat(func(a job.Attempt) bool { return a.Running }),
		"failed":    attemptsThat(func(a job.Attempt) bool { return a.Error != "" }),
		"cancelled": attemptsThat(func(a job.Attempt) bool { return a.Cancelled }),
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

func attemptsThat(keep func(job.Attempt) bool) func(*job.Result) []job.Attempt {
	return func(r *job.Result) []job.Attempt {
		return lo.Filter(r.Attempts, func(a job.Attempt, _ int) bool { return keep(a) })
	}
}

func rounded(d time.Duration) time.Duration {
	unit := time.Microsecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
