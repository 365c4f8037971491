package files_test

import (
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestMain(m *testing.M) { Main(m, "60") }

type person struct {
	ID   int64
	Name string
}
