package task_test

import (
	"testing"

	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestLargeSplitsAreEvenAndSmallOnesAsAsked(t *testing.T) {
	const mebibyte = 1 << 20
	for file, want := range map[int64]int64{0: 16, 16: 16, 18: 9, 36: 9, 64: 16, 92: 23, 96: 12, 1600: 16} {
		Equal(t, task.EvenSplitSize(file*mebibyte, 16*mebibyte), want*mebibyte)
	}
	Equal(t, task.EvenSplitSize(1000, 300), 300)
}
