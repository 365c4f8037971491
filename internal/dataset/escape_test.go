package dataset

import (
	"testing"

	"github.com/mr2/mr2/internal/task"
)

func TestTheNamesThatWindowsReservesAreEscapedThere(t *testing.T) {
	for value, want := range map[string]string{
		"CON":     "%43ON",
		"nul.txt": "%6Eul.txt",
		"Com1":    "%43om1",
		"console": "console",
		"lpt":     "lpt",
	} {
		v := task.PartitionValue{Value: value}
		if onWindows, onLinux := plainName(v, "windows"), plainName(v, "linux"); onWindows != want || onLinux != value {
			t.Errorf("%q is %q on Windows and %q on Linux", value, onWindows, onLinux)
		}
	}
}
