package commit

import (
	"crypto/rand"
	"strings"
	"time"
)

const (
	idTimeLayout = "20060102T150405"
	idRandomLen  = 10
)

// NewJobID returns a unique name that sorts by the time it was made.
func NewJobID() string {
	return time.Now().UTC().Format(idTimeLayout) + "-" + strings.ToLower(rand.Text()[:idRandomLen])
}

// isJobID keeps recovery away from anything in a control folder that no job made.
func isJobID(name string) bool {
	stamp, random, _ := strings.Cut(name, "-")
	_, err := time.Parse(idTimeLayout, stamp)
	return err == nil && len(random) == idRandomLen
}
