package dataset

// TableColumn is a column of a table whose files may be older than its schema, or a part of such a column.
type TableColumn struct {
	Name string
	// ID is what a file knows it by, if both have one. FileNames are what one without IDs may call it.
	ID        int
	FileNames []string
	// IsRequired is set if it holds no NULL, and IsImplied if a file that lacks it would not mean NULL.
	IsRequired, IsImplied bool
	// Default, if HasDefault, is the text of its value in a file that lacks it.
	Default    string
	HasDefault bool
	// Parts are a struct's fields, a list's element, or a map's key and value. With none, a file's own names count.
	Parts []TableColumn
}

// ColumnValue is the text of the one value that a column of a table has throughout a file.
type ColumnValue struct {
	ID   int
	Text string
}
