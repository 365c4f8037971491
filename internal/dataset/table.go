package dataset

// TableColumn is a column of a table whose files may be older than its schema, or a part of such a column.
type TableColumn struct {
	Name string
	// ID is what a file knows it by, if both have one. FileNames are what one without IDs may call it.
	ID        int
	FileNames []string
	// IsRequired is set if it holds no NULL, and IsImplied if a file that lacks it would not mean NULL.
	IsRequired, IsImplied bool
	// Parts are a struct's fields, a list's element, or a map's key and value. With none, a file's own names count.
	Parts []TableColumn
}
