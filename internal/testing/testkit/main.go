package testkit

import (
	"flag"
	"os"
	"testing"

	_ "pgregory.net/rapid" // for its flags
)

// Main runs a package's tests with a fixed seed and so many cases of each
// property. The flags -rapid.seed and -rapid.checks override both.
func Main(m *testing.M, checks string) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
