package task

// Part is what one attempt wrote to one sink.
type Part struct {
	Files []StagedFile
	Batch Batch
	// Held is what a sink that is not Shared keeps in this process.
	Held any
}

// StagedFile is a finished file that waits for the commit.
type StagedFile struct {
	Name string
	// Attempt is set if another process staged it.
	Attempt   string
	Partition []PartitionValue
	Size      int64
	// IsPlaceholder is set if it has no rows, and is wanted only if the output gets none at all.
	IsPlaceholder bool
	// Rows is not counted for lines of text in partitions.
	Rows     int64
	Checksum uint64
	// First and Last bound the rows, where the sink asked for that.
	First, Last []byte
	// Kept is its name in a checkpoint, if the task has one.
	Kept    string
	Columns []ColumnStatistics
}

// ColumnStatistics sum up the column of a file that has an ID. The bounds are as Parquet stores them.
type ColumnStatistics struct {
	ID                  int
	Values, Nulls, Size int64
	HasBounds           bool
	Least, Greatest     []byte
}

// Batch is the rows that one attempt put in a staging table, under a number of its own.
type Batch struct{ Number, Rows int64 }
