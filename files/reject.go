package files

import (
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// BadRow is a row that could not be read, or that a stage rejected. A field that is not UTF-8 is given as
// [strconv.Quote] writes it, so that JSON and Parquet can hold it.
type BadRow struct {
	File string
	// Line counts from 1. In Parquet, Avro and Excel it is the row's number.
	Line int64
	// Column is empty if the fault is not that of one column.
	Column string
	// Text is the record as the file has it, or empty for Parquet.
	Text   string
	Reason string
}

// Reject sends up to limit bad rows to a labelled output, and counts them as
// "rejected rows" in the group "files". One more fails the job, as does a damaged file.
// For no limit, pass math.MaxInt64.
func Reject(output stage.Output[BadRow], limit int64) Option {
	return newOption(task.Call("Reject", limit), fileio.Reading, func(s *settings) error {
		s.Rejects, s.MaxRejects = new(task.LabelOf(output)), limit
		s.Reject = rejecter(output.Label()).reject
		return task.CheckHandle(output, task.LabelOf(output).Handle)
	})
}

// RejectRow is how a stage sends a row where [Reject] does. Give it the Reason, and any Text or Column. In a
// mapper that follows its source, an empty File and the Line become those of the row that is being mapped.
// The limit is on all rows that the job rejects to the output, and the stage's rows count against a reader's too.
func RejectRow(c stage.Task, output stage.Output[BadRow], limit int64, bad BadRow) error {
	step := operator.StepOf(c)
	if !step.Enter() {
		return step.Collide()
	}
	defer step.Leave()
	if err := step.Task.Poll(); err != nil {
		return err
	} else if err := step.Reject(task.Rejecter{Output: output.Label(), Source: task.ByStages}, limit, errors.New(bad.Reason)); err != nil {
		return step.Fail(err)
	} else if bad.File == "" && step.Task.Line != nil && !step.IsPastJoin {
		bad.File, bad.Line = step.Task.Line()
	}
	return operator.WriteOutput(step, output.Label(), bad.storable())
}

// rejecter is the label of an output of bad rows.
type rejecter string

func (label rejecter) reject(step *task.Step, file string, line int64, row []byte, cause error) error {
	bad := BadRow{File: file, Line: line, Text: string(row), Reason: cause.Error()}
	var inColumn *text.ColumnError
	if errors.As(cause, &inColumn) {
		bad.Column, bad.Reason = inColumn.Column, inColumn.Err.Error()
	}
	return operator.WriteOutput(step, string(label), bad.storable())
}

func (bad BadRow) storable() BadRow {
	for _, field := range []*string{&bad.File, &bad.Column, &bad.Text, &bad.Reason} {
		if !utf8.ValidString(*field) { // JSON and Parquet could not hold it.
			*field = strconv.Quote(*field)
		}
	}
	return bad
}
