package s3_test

import (
	"testing"

	"github.com/mr2/mr2/internal/testing/sinktest"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/s3"
)

func TestTheContractOfSinks(t *testing.T) {
	sinktest.Run(t, sinktest.Store{HasPartitions: true, New: func(t *testing.T) sinktest.Output {
		return sinktest.Files(place(t), job.Storage(s3.Storage()))
	}})
}
