// Package s3 lets inputs, outputs and warehouses be s3://bucket/path, on Amazon S3 or
// any store with its API and conditional puts.
//
// It is configured as the AWS command is: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY,
// AWS_REGION, AWS_ENDPOINT_URL, profiles and roles. They are read on first use.
package s3

import (
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/s3"
	"github.com/mr2/mr2/pipeline"
)

// Storage returns the store, for job.Storage or table.OpenIn. Jobs may share it, and so its connections.
func Storage() pipeline.Storage {
	return pipeline.Storage(opaque.Wrap[storage.ObjectStore](s3.New(s3.DefaultLease)))
}
