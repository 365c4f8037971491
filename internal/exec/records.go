package exec

import (
	"fmt"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// recordCheck keeps records of another schema from code that reads cells by offset.
type recordCheck struct {
	next       task.Consumer
	key, value *schema.Shape // nil unless records
}

func checkRecords(next task.Consumer, key, value *schema.Shape) task.Consumer {
	check := &recordCheck{next: next}
	if key != nil && key.Schema != nil {
		check.key = key
	}
	if value != nil && value.Schema != nil {
		check.value = value
	}
	if check.key == nil && check.value == nil {
		return next
	}
	return check
}

func (r *recordCheck) Accept(key, value schema.Ref) error {
	if err := r.check(key, value); err != nil {
		return err
	}
	return r.next.Accept(key, value)
}

func (r *recordCheck) check(key, value schema.Ref) error {
	if r.key != nil && !r.key.Owns(key) {
		if err := r.key.CheckRow(key); err != nil {
			return fmt.Errorf("emitted key: %w", err)
		}
	}
	if r.value != nil && !r.value.Owns(value) {
		if err := r.value.CheckRow(value); err != nil {
			return fmt.Errorf("emitted value: %w", err)
		}
	}
	return nil
}
