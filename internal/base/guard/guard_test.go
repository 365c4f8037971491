package guard_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mr2/mr2/internal/base/guard"
	"github.com/mr2/mr2/internal/base/memory"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestGoroutinesMayTakeTurns(t *testing.T) {
	var g guard.Guard
	turn := func() {
		if !g.Enter() {
			t.Error("a free guard has refused")
		}
		g.Leave()
	}
	for range 3 {
		turn()
		turn()
		var other sync.WaitGroup
		other.Go(turn)
		other.Wait()
	}
}

func TestNobodyEntersBesideTheFirst(t *testing.T) {
	var g guard.Guard
	g.Enter()
	g.Leave()
	Equal(t, g.Enter(), true)
	admitted := make(chan bool)
	go func() { admitted <- g.Enter() }()
	Equal(t, []bool{<-admitted, g.Enter()}, []bool{false, false})
}

func enter(g *guard.Guard) bool {
	frame := memory.Frame[any]()
	return guard.Reenter[any](g, frame) || g.EnterFrom(frame)
}

// An update of the plain counter would be lost if two were ever inside.
func TestRacingGoroutinesLoseNoUpdate(t *testing.T) {
	for range 2000 {
		var g guard.Guard
		var counter int64
		var admitted atomic.Int64
		var racers sync.WaitGroup
		for range 2 {
			racers.Go(func() {
				var own int64
				for ; own < 5000 && enter(&g); own++ {
					counter++
					g.Leave()
				}
				admitted.Add(own)
			})
		}
		racers.Wait()
		Equal(t, counter, admitted.Load())
	}
}
