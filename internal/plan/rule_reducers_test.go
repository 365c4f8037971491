package plan

import (
	"testing"

	"github.com/mr2/mr2/internal/task"
)

func TestNoRangeOfAHugeOrderOutgrowsAPortion(t *testing.T) {
	s := &Schedule{Plan: new(Plan)}
	for _, bytes := range []int64{1e12, 1e13, 5e13} {
		if each := bytes / int64(s.mostRanges(bytes)); each > task.MaxPortion {
			t.Errorf("a range of %d bytes has %d", bytes, each)
		}
	}
}
