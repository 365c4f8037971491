package files_test

import (
	"path/filepath"
	"testing"

	"github.com/mr2/mr2/internal/testing/sinktest"
)

func TestTheContractOfSinks(t *testing.T) {
	sinktest.Run(t, sinktest.Store{HasPartitions: true, New: func(t *testing.T) sinktest.Output {
		return sinktest.Files(filepath.Join(t.TempDir(), "out"))
	}})
}
