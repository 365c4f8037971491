package sinktest

import (
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

// Files returns the output of Parquet files at a path, on this machine or in the storage that an option gives.
func Files(dir string, options ...job.Option) Output {
	modes := map[Mode]files.Option{Append: files.Append(), Replace: files.Overwrite(), ReplacePartitions: files.OverwritePartitions()}
	return Output{
		Write: func(mode Mode) pipeline.Sink {
			return files.WriteParquet(dir, files.SplitBy("Day"), files.HiveLayout(), modes[mode])
		},
		Read:       func() pipeline.Source[Row] { return files.ReadParquet[Row](dir, files.FolderColumns()) },
		ReadNarrow: func() pipeline.Source[Narrow] { return files.ReadParquet[Narrow](dir, files.FolderColumns()) },
		Options:    options,
	}
}
