package task

import (
	"fmt"
	"reflect"

	"github.com/samber/lo"
)

// Call spells an option with its arguments, for the Parameters by which a checkpoint tells one plan from another.
func Call(name string, arguments ...any) string {
	return fmt.Sprintf("%s %q", name, lo.Map(arguments, func(argument any, _ int) string {
		if pointer := reflect.ValueOf(argument); pointer.Kind() == reflect.Pointer && !pointer.IsNil() && pointer.NumMethod() == 0 {
			argument = pointer.Elem()
		} else if pointer.Kind() == reflect.Slice {
			return fmt.Sprintf("%#v", argument)
		}
		return fmt.Sprint(argument)
	}))
}
