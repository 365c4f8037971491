package engine_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// scripted is a runtime that runs nothing. It notes its rounds, and fails as it is told to.
type scripted struct {
	name  string
	err   error
	notes *[]string
}

func (s scripted) Name() string                              { return s.name }
func (scripted) Check(*plan.Plan) error                      { return nil }
func (s scripted) Start(*engine.Job) (engine.Session, error) { return s, nil }
func (scripted) Load(*task.Resource, []task.Split) error     { return nil }
func (scripted) Release(*plan.Stage, bool)                   {}
func (s scripted) Close()                                    { *s.notes = append(*s.notes, "close") }

func (s scripted) Run(round engine.Round) (func(), error) {
	*s.notes = append(*s.notes, fmt.Sprint(s.name, " runs ", len(slices.Collect(round.Tasks)), round.Shuffles))
	return func() { *s.notes = append(*s.notes, "wait") }, s.err
}

func run(t *testing.T, sink pipeline.Sink, firstErr error) (notes []string, _ engine.Snapshot) {
	p := pipeline.From(pipeline.Slice([]int{1, 2})).Reducers(3).AddReducer(stage.NewIdentityReducer).To(sink).SplitSize(1)
	r := lo.Must(engine.Start(t.Context(), opaque.Open(p), engine.Config{}, func(*plan.Plan) ([]engine.Choice, error) {
		return []engine.Choice{
			{Runtime: scripted{"first", firstErr, &notes}, GiveWay: io.EOF}, {Runtime: scripted{"second", nil, &notes}},
		}, nil
	}))
	<-r.Done()
	return notes, r.Snapshot()
}

func TestARuntimeGetsEachRoundOnceThoseBeforeItHaveEnded(t *testing.T) {
	notes, end := run(t, pipeline.Discard(), nil)
	OK(t, end.Err)
	Equal(t, notes, []string{"first runs 2 map[1:{3 128}]", "wait", "first runs 3 map[1:{3 0}]", "wait", "close"})
}

func TestARuntimeGivesWayOnlyForItsOwnErrorAndWhileNothingIsUsedUp(t *testing.T) {
	_, end := run(t, pipeline.Discard(), io.EOF)
	Equal(t, []any{end.Engine, end.Err}, []any{"second", nil})
	_, end = run(t, pipeline.Discard(), io.ErrShortWrite)
	Fails(t, end.Err, "short write")

	own := pipeline.NewSink("own", func(context.Context) (pipeline.Transaction[int64, int], error) { return idle{}, nil })
	_, end = run(t, own, io.EOF)
	Fails(t, end.Err, "cannot fall back to second")
	_, end = run(t, own.Replayable(), io.EOF)
	OK(t, end.Err)
}

type idle struct {
	pipeline.Transaction[int64, int]
}

func (idle) Prepare(context.Context) error { return nil }
func (idle) Commit(context.Context) error  { return nil }
func (idle) Abort(context.Context) error   { return nil }
