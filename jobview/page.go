package jobview

import (
	_ "embed"
	"errors"
	"html/template"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/job"
)

//go:embed page.html
var pageTemplate string

// WritePage writes a job's page as one HTML file.
func WritePage(w io.Writer, result *job.Result) error {
	if result == nil {
		return errors.New("there is no job to show")
	}
	return render(w, page{Job: result})
}

// page shows Job or, without one, the list of Jobs.
type page struct {
	Served bool
	Job    *job.Result
	Jobs   []*job.Result
}

// Refreshes reports whether what the page shows can still change.
func (p page) Refreshes() bool {
	return p.Served && (p.Job == nil || p.Job.Status == job.StatusRunning || p.Job.Status == job.StatusQueued)
}

func render(w io.Writer, p page) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"count": humanize.Comma, "size": pool.Size, "duration": rounded, "percent": percentDone,
		"graph": newGraph, "timeline": newTimeline, "skews": skews,
		"reused": func(r *job.Result) int64 { return int64(r.TasksReused) },
		"failed": func(r *job.Result) []job.Attempt {
			return lo.Filter(r.Attempts, func(a job.Attempt, _ int) bool { return a.Error != "" })
		},
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

func rounded(d time.Duration) time.Duration {
	unit := time.Microsecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

func percentDone(r *job.Result) int {
	return 100 * lo.SumBy(r.Stages, func(s job.Stage) int { return s.TasksDone }) / max(1, lo.SumBy(r.Stages, func(s job.Stage) int { return s.Tasks }))
}

// skew compares the largest of the tasks that start at one stage with a typical one.
type skew struct {
	job.Stage
	MedianRecords, MostRecords int64
	MedianTime, LongestTime    time.Duration
}

// Ratio is how many typical tasks the largest is worth.
func (s skew) Ratio() float64 { return float64(s.MostRecords) / float64(max(1, s.MedianRecords)) }

func skews(r *job.Result) (all []skew) {
	done := lo.Filter(r.Attempts, func(a job.Attempt, _ int) bool { return !a.Running && !a.Reused && a.Error == "" })
	byStage := lo.GroupBy(done, func(a job.Attempt) int { return a.Stage })
	for _, i := range slices.Sorted(maps.Keys(byStage)) {
		records := slices.Sorted(slices.Values(lo.Map(byStage[i], func(a job.Attempt, _ int) int64 { return a.Records })))
		times := slices.Sorted(slices.Values(lo.Map(byStage[i], func(a job.Attempt, _ int) time.Duration { return a.Elapsed })))
		middle := (len(records) - 1) / 2
		all = append(all, skew{r.Stages[i], records[middle], max(slices.Max(records), r.Stages[i].LargestPartition), times[middle], slices.Max(times)})
	}
	return all
}
