package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mr2/mr2/internal/base/pool"
)

// String returns the summary as text for people.
func (r *Result) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "job %s: %s after %s\n", strings.TrimSpace(r.Name+" "+r.ID), r.Status, r.Elapsed.Round(time.Millisecond))
	fmt.Fprintln(&text, r.Headline)
	if r.Error != "" {
		fmt.Fprintf(&text, "error: %s\n", r.Error)
	}
	if r.Skipped != "" {
		fmt.Fprintf(&text, "nothing was changed: %s\n", strings.TrimSpace(string(r.Skipped)+" "+r.EarlierID))
	}
	if r.TasksReused > 0 {
		fmt.Fprintf(&text, "checkpoint: %d of %d tasks were reused\n", r.TasksReused, r.Progress.Tasks)
	}
	for _, note := range r.CheckpointNotes {
		fmt.Fprintf(&text, "checkpoint: %s\n", note)
	}
	fmt.Fprintf(&text, "engine %s: %s\n", r.Engine, r.EngineReason)
	fmt.Fprintf(&text, "memory %s, workers %d, retries %d, splits of %s\n",
		pool.Size(r.Memory), r.Workers, r.Retries, pool.Size(r.SplitSize))
	if r.Scratch != "" {
		fmt.Fprintf(&text, "spilled to %s\n", r.Scratch)
	}
	for _, warning := range r.Warnings {
		if !strings.Contains(r.Plan, warning) {
			fmt.Fprintf(&text, "warning: %s\n", warning)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		fmt.Fprintf(&text, "%s=%s\n", name, r.Settings[name])
	}
	fmt.Fprintf(&text, "\n%s\n", r.Plan)
	for _, q := range r.Queries {
		fmt.Fprintf(&text, "SQL of %q: %s\n%s\n", q.Stage, q.SQL, q.Plan)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "stage\ttasks\ttime\trecords in\trecords out\tbytes in\tbytes "+
		"out\tgroups\tcombined\tspills\tspilled\tlargest partition\tlargest group")
	for _, s := range r.Stages {
		fmt.Fprintf(table, "%s\t%d/%d\t%s\t%d\t%d\t%s\t%s\t%d\t%d\t%d\t%s\t%d\t%d\n",
			s.Name, s.TasksDone, s.Tasks, s.Time.Round(time.Millisecond),
			s.RecordsIn, s.RecordsOut, pool.Size(s.BytesIn), pool.Size(s.BytesOut), s.Groups, s.Combined,
			s.Spills, pool.Size(s.SpilledBytes), s.LargestPartition, s.LargestGroup)
	}
	_ = table.Flush() // A strings.Builder cannot fail.
	for _, group := range slices.Sorted(maps.Keys(r.Counters)) {
		for _, name := range slices.Sorted(maps.Keys(r.Counters[group])) {
			fmt.Fprintf(&text, "counter %s / %s = %d\n", group, name, r.Counters[group][name])
		}
	}
	return text.String()
}
