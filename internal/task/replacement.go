package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Unwritten says what becomes of a partition that a job has read from its own output, and has written no row to.
type Unwritten int

// By default the job is refused, since it cannot be known whether those rows were filtered out or only consulted.
const (
	RefuseUnwritten Unwritten = iota
	KeepUnwritten
	DropUnwritten
)

// Replacement is a commit that replaces rows, in terms that every store shares. A partition is named
// as its user knows it, such as "day=2024-01-31". An output without partitions has one, named "".
type Replacement struct {
	Output string
	// ByPartition is set if the user asked to replace only the partitions that get rows.
	ByPartition bool
	// Present have rows now, Written get rows from the job, and Read were inputs of the job.
	Present, Written, Read []string
	// Instead tells the user how to add rows to this kind of output, as in "give it files.Append()".
	Instead string
}

// Replaced returns the present partitions that the commit must remove. It refuses
// a commit that would lose rows which the user cannot have meant to give up, or keep ones that the job has dropped.
func (j *Job) Replaced(r Replacement) ([]string, error) {
	replaced := r.Present
	if r.ByPartition {
		emptied, err := j.emptied(r)
		if err != nil {
			return nil, err
		}
		replaced = append(lo.Intersect(r.Present, r.Written), emptied...)
	}
	unread := lo.Without(replaced, r.Read...)
	if len(unread) == 0 {
		return replaced, nil
	}
	if isPartial, err := j.Entry.IsPartial(j.Context); err != nil {
		return nil, err
	} else if isPartial {
		return nil, fmt.Errorf("%s has rows that the job would replace and could never read again, since it reads only new input: %s",
			describePartitions(r.Output, unread), r.Instead)
	}
	return replaced, nil
}

// emptied returns the partitions to remove although they get no rows.
func (j *Job) emptied(r Replacement) ([]string, error) {
	unwritten := lo.Without(lo.Intersect(r.Present, r.Read), r.Written...)
	// Reading yesterday's partition to write today's rewrites nothing.
	isRewrite := len(r.Written) == 0 || lo.Some(r.Read, r.Written)
	switch {
	case j.Unwritten == DropUnwritten:
		return unwritten, nil
	case j.Unwritten == KeepUnwritten || !isRewrite || len(unwritten) == 0:
		return nil, nil
	}
	return nil, fmt.Errorf("the job read %s and wrote no row there, so the old rows would stay: "+
		"run it with job.DropUnwritten() to remove them, or with job.KeepUnwritten() to keep them", describePartitions(r.Output, unwritten))
}

func describePartitions(output string, names []string) string {
	const shown = 3
	names = slices.Sorted(slices.Values(lo.Compact(names)))
	switch {
	case len(names) == 0:
		return output
	case len(names) > shown:
		return fmt.Sprintf("%s (%s and %d more)", output, strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return fmt.Sprintf("%s (%s)", output, strings.Join(names, ", "))
}

// LostColumns is the error of a job that rewrites the rows of its own output without these columns. It is nil for none.
func LostColumns(output string, columns []string) error {
	if len(columns) == 0 {
		return nil
	}
	return fmt.Errorf("the job reads %s and replaces its rows without the columns %q, whose values would be lost: "+
		"give the rows a field for each", output, columns)
}
