package files

import (
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/fileio"
)

// OnlyNew reads only the files that no committed run of this job, by its job.Name, has read. The list is
// stored with the job's outputs, in their commit, so a crash neither skips nor repeats a file. One that was
// moved or renamed is still known. If no source has anything new, the job changes nothing and its result says so.
//
// A file that changes while the job runs, or has changed since it was read, fails the job with [ErrChanged]. So
// have files appear whole: write each under a name that starts with a dot, and then rename it.
func OnlyNew() Option {
	return setting("OnlyNew", fileio.Reading, func(s *settings) { s.OnlyNew = true })
}

// ErrChanged is wrapped by the error for an input that has changed since an earlier run read it.
var ErrChanged = dataset.ErrChanged

// RereadChanged makes [OnlyNew] read all of a file again if it has changed.
func RereadChanged() Option {
	return setting("RereadChanged", fileio.Reading, func(s *settings) { s.OnChange = dataset.RereadOnChange })
}

// IgnoreChanged makes [OnlyNew] leave out a file that it has read, even if it has changed.
func IgnoreChanged() Option {
	return setting("IgnoreChanged", fileio.Reading, func(s *settings) { s.OnChange = dataset.IgnoreChange })
}
