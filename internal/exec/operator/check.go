package operator

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/mr2/mr2/internal/task"
)

// checkTime is how long a stage may take to be made and closed.
const checkTime = time.Second

// Check returns what can be known to be wrong with a user's stage whose context is a C, given the labels that have sinks.
// It makes one stage and closes it. Code that panics, ends its goroutine or takes long there is left for a task to report.
func Check[C, S any](construct func() S, labels []string) error {
	result := make(chan error, 1)
	go func() {
		var err error
		defer func() { result <- err }()
		defer func() { _ = recover() }()
		err = inspect[C](construct, labels)
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(checkTime):
		return nil
	}
}

func inspect[C, S any](construct func() S, labels []string) error {
	instance := any(construct())
	op := Lifecycle(instance, *new(C))
	if op.Close != nil {
		defer op.Close() //nolint:errcheck // It has done nothing.
	}
	if instance == nil {
		return op.Fault
	}
	faults := []error{op.Fault}
	for _, label := range outputsOf(reflect.ValueOf(instance)) {
		if label != "" && !slices.Contains(labels, label) {
			faults = append(faults, fmt.Errorf("the output %q has no sink: give it one with Output", label))
		}
	}
	return errors.Join(faults...)
}

// outputsOf lists the labels of the outputs among a stage's fields.
func outputsOf(stage reflect.Value) (labels []string) {
	if stage = reflect.Indirect(stage); stage.Kind() != reflect.Struct {
		return nil
	}
	for field, value := range stage.Fields() {
		if field.Type.ConvertibleTo(reflect.TypeFor[task.Labelled]()) { // It may be unexported, which allows reading but no method call.
			labels = append(labels, value.FieldByName("label").FieldByName("Name").String())
		}
	}
	return labels
}
