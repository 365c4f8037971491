package table

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
)

// unread returns the files of a partition that no committed run has read, and enters them as read.
func (h *handle) unread(job *task.Job, t *warehouse.Table, partition string) ([]warehouse.File, error) {
	files, within := t.Partitions[partition], path.Join(t.Name, partition)
	name := strconv.Quote(path.Join(filepath.ToSlash(h.warehouse.Dir), within))
	// An append keeps the earlier files, in their order, and no name is ever used again.
	versionAt := func(count int) string { return fmt.Sprint(count, " ", files[count-1].Name) }
	countOf := func(version string) (count int, isCurrent bool) {
		_, err := fmt.Sscan(version, &count)
		return count, err == nil && count <= len(files) && versionAt(count) == version
	}
	known, err := task.Shared(job, knownInputs{}, func() lo.Tuple2[map[string]ledger.Input, error] {
		return lo.T2(job.Entry.Recall(job.Context, func(_, _ string) bool { return true }))
	}).Unpack()
	if err != nil {
		return nil, err
	}
	before, wasRead := known[name]
	if !wasRead {
		former, err := formerName(job, known, t.Name, within, func(version string) bool { return lo.T2(countOf(version)).B })
		if err != nil {
			return nil, err
		}
		if before, wasRead = known[former]; wasRead {
			job.Entry.Move(known, map[string]string{former: name})
		}
	}
	read, isCurrent := countOf(before.Version)
	if wasRead && len(files) > 0 && !isCurrent {
		if rereads, err := h.onChange.Rereads(job, within); !rereads {
			return nil, err
		}
		read = 0
	}
	if read >= len(files) {
		return nil, nil
	}
	job.Entry.Read[name] = ledger.Input{Version: versionAt(len(files))}
	job.Entry.ReadsTails = job.Entry.ReadsTails || read > 0
	return files[read:], nil
}

// These are keys of what a job works out once.
type (
	knownInputs       struct{}
	partitionsByTable string
)

// formerName returns what the ledger calls a partition whose warehouse has moved, or "".
// That is one with the same files, or one in a warehouse that is no longer there.
func formerName(job *task.Job, known map[string]ledger.Input, table, within string, isCurrent func(version string) bool) (string, error) {
	names := task.Shared(job, partitionsByTable(table), func() map[string][]string {
		return lo.GroupBy(slices.Sorted(maps.Keys(known)), func(quoted string) string {
			name, _ := strconv.Unquote(quoted) // Any other is no partition's.
			return strings.TrimPrefix(name[max(0, strings.LastIndex(name+"/", "/"+table+"/")):], "/")
		})
	})
	for _, quoted := range names[within] {
		present, err := storage.Exists(job.FS, strings.TrimSuffix(lo.Must(strconv.Unquote(quoted)), "/"+within))
		if err != nil || !present || isCurrent(known[quoted].Version) {
			return quoted, err
		}
	}
	return "", nil
}
