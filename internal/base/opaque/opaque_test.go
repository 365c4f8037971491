package opaque_test

import (
	"testing"

	"github.com/mr2/mr2/internal/base/opaque"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestADefinedBoxGivesBackItsValue(t *testing.T) {
	type public opaque.Box[int]
	Equal(t, []int{opaque.Open(public(opaque.Wrap(7))), opaque.Open(public{})}, []int{7, 0})
}
