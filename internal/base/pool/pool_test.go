package pool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

type holder struct {
	pool    *pool.Pool
	evicted bool
}

func (h *holder) Evict() error {
	h.evicted = true
	h.pool.Unhold(h)
	return nil
}

func TestPinningEvictsTheLargestHolderAndNoMore(t *testing.T) {
	p := lo.Must(pool.New(pool.Limits{Memory: 16 << 20, Workers: 1}))
	small, large := &holder{pool: p}, &holder{pool: p}
	Equal(t, []bool{p.Hold(small, 1<<20), p.Hold(large, 3<<20), p.Hold(small, 1)}, []bool{true, true, false})
	pins := p.NewPins()
	Equal(t, lo.Must(pins.Try(2<<20)), true)
	Equal(t, []bool{small.evicted, large.evicted, p.Hold(large, 2<<20)}, []bool{false, true, false})
	Equal(t, []bool{errors.Is(pins.Wait(t.Context(), "a side", 3<<20), pool.ErrBudget), small.evicted}, []bool{true, false})
}

func TestAJobWaitsForWhatAnotherHasPinned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := lo.Must(pool.New(pool.Limits{Memory: 16 << 20, Workers: 1}))
		first, second, waited := p.NewPins(), p.NewPins(), make(chan error, 1)
		OK(t, first.Wait(t.Context(), "a side", 3<<20))
		go func() { waited <- second.Wait(t.Context(), "a side", 3<<20) }()
		synctest.Wait()
		Equal(t, len(waited), 0)
		first.Close()
		OK(t, <-waited)
	})
}

func TestATaskWaitsForAWorker(t *testing.T) {
	p := lo.Must(pool.New(pool.Limits{Memory: 16 << 20, Workers: 1}))
	defer lo.Must(p.Admit(t.Context(), 1))()
	first := lo.Must(p.Acquire(t.Context(), pool.Need{}, false))
	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	Fails(t, lo.T2(p.Acquire(brief, pool.Need{}, false)).B, "deadline")
	first.Release()
	lo.Must(p.Acquire(t.Context(), pool.Need{}, false)).Release()
}

func TestTheBudgetThatAnErrorNamesIsEnough(t *testing.T) {
	need, budget := pool.Need{Heap: 100 << 20, Buffers: 2}, int64(16)
	_, err := lo.Must(pool.New(pool.Limits{Memory: budget << 20})).Acquire(t.Context(), need, false)
	_, named, _ := strings.Cut(err.Error(), "needs a budget of ")
	lo.Must(fmt.Sscan(named, &budget))
	lo.Must(lo.Must(pool.New(pool.Limits{Memory: budget << 20, Workers: 1})).Acquire(t.Context(), need, false)).Release()
}
