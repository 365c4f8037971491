package pipeline

import (
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/storage"
)

// Storage is a store of objects that paths can name, such as one of package s3.
// A job or a warehouse is given one. The zero Storage has only this machine's files.
type Storage opaque.Box[storage.ObjectStore]
