package plan

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// Site is the place in users' code that declared something.
type Site [12]uintptr

// Here returns the place that called into the library.
func Here() (site Site) {
	runtime.Callers(2, site[:])
	return site
}

// String tells the library by its files, since an inlined function takes its caller's name.
func (s Site) String() string {
	module, folders := moduleFolder(), []string{"pipeline/", "job/", "table/", "stream/", "op/", "pipelinetest/", "internal/plan/"}
	for frames := runtime.CallersFrames(s[:]); ; {
		frame, more := frames.Next()
		dir, name := path.Split(frame.File)
		inLibrary := slices.Contains(folders, strings.TrimPrefix(dir, module))
		if !inLibrary || strings.HasSuffix(name, "_test.go") || !more {
			return fmt.Sprintf("%s:%d", name, frame.Line)
		}
	}
}

// FuncName returns the name that a function was declared with, or nothing for a closure.
func FuncName(function any) string {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	name = strings.TrimSuffix(strings.ReplaceAll(name, "[...]", ""), "-fm")
	name = name[strings.LastIndexByte(name, '.')+1:]
	if strings.Trim(strings.TrimPrefix(name, "func"), "0123456789") == "" {
		return ""
	}
	return name
}

// IsLibrary reports whether a function is the one of this name in a file of the library, such as "stage/stock.go".
func IsLibrary(function any, file, name string) bool {
	entry := reflect.ValueOf(function).Pointer()
	declared, _ := runtime.FuncForPC(entry).FileLine(entry)
	return FuncName(function) == name && declared == moduleFolder()+file
}

func moduleFolder() string {
	_, here, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(here, "internal/plan/site.go")
}
