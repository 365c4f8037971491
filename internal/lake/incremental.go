package lake

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/task"
)

// markPrefix and a table's UUID name the snapshot that a job has reached, among the inputs in its ledger.
const markPrefix = "iceberg.1 "

// snapshotsSince returns those after one, the oldest first, or false if they are not all known. That one itself may have expired.
// An ID of 0 stands for the time before the first.
func snapshotsSince(t *table.Table, id int64) (since []table.Snapshot, ok bool) {
	for next := headOf(t); next != id; {
		snapshot := t.SnapshotByID(next)
		if snapshot == nil {
			return nil, false
		}
		since = append(since, *snapshot)
		next = lo.FromPtr(snapshot.ParentSnapshotID)
	}
	slices.Reverse(since)
	return since, true
}

func operationOf(s table.Snapshot) table.Operation { return lo.FromPtr(s.Summary).Operation }

// newFiles returns what the job has yet to read, and notes how far that takes it.
func (s *Settings) newFiles(job *task.Job, v *view, filter table.ScanOption) ([]table.FileScanTask, error) {
	name, head := markPrefix+v.Metadata().TableUUID().String(), strconv.FormatInt(headOf(v.Table), 10)
	known, err := job.Entry.Recall(job.Context, func(other, _ string) bool { return other == name })
	if err != nil {
		return nil, err
	}
	mark, hasRun := known[name].Version, len(known) > 0
	v.isPartial = hasRun
	if mark == head || !hasRun && v.snapshot == nil {
		return nil, nil
	}
	// The mark passes a compaction too, whose snapshot may have expired when rows next come.
	job.Entry.Read[name] = ledger.Input{Version: head}
	if !hasRun {
		return files(job.Context, v.Table, v.snapshot, filter)
	}
	job.Entry.ReadsTails = true
	reached, err := strconv.ParseInt(mark, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("the ledger of %q: %w", job.Entry.Name, err)
	}
	since, ok := snapshotsSince(v.Table, reached)
	if !ok {
		return nil, fmt.Errorf("%q has read up to the snapshot %d, which was rolled back or whose successors have expired, "+
			"so nothing tells what is new: under another job.Name, a job reads all rows again", job.Entry.Name, reached)
	}
	for _, snapshot := range since {
		if operation := operationOf(snapshot); operation != table.OpAppend && operation != table.OpReplace && !s.IgnoresChanges {
			return nil, fmt.Errorf("%w by an earlier run of %q, in the %s of snapshot %d: "+
				"the option IgnoreChanged reads only what was appended", dataset.ErrChanged, job.Entry.Name, operation, snapshot.SnapshotID)
		}
	}
	appended := forScans(v.Table).NewIncrementalAppendScan(filter).FromSnapshotInclusive(since[0].SnapshotID).ToSnapshot(headOf(v.Table))
	tasks, err := appended.PlanFiles(job.Context)
	return oldestFirst(tasks), err
}
