package task

import "github.com/mr2/mr2/internal/storage"

// Catalog is what a source or sink brings to its job from the catalog that lists it, such as a warehouse's.
type Catalog struct {
	// Settings apply unless the job has its own.
	Settings map[string]string
	// Storage, if set, is where its files are.
	Storage storage.ObjectStore
	// Enlist tells the catalog what the job will use, before anything opens, so that all can share one snapshot.
	// It is called only in the process that commits, which so is the one to hold leases and to tidy up.
	Enlist func(job *Job)
}
