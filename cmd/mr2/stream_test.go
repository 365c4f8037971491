//go:build unix

package main

import (
	"strings"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestStreamRunsShippedCommandsOnTables(t *testing.T) {
	inFolder(t, map[string]string{
		"in.txt":   "a b,x\nb,y\n",
		"words.sh": "#!/bin/sh\ntr ' ' '\\n' | sed \"s/$/\t$ONE/\"\necho reporter:counter:g,n,2 >&2\n",
	})
	script(t, "create table src (line string, other string); create table dst (word string, n bigint) partitioned by (p string); "+
		"tunnel upload in.txt src")
	sum := `awk '{n[$1]+=$2} END {for (w in n) print w "\t" n[w] | "sort"}'`
	printed, err := mr2(t, "", "stream", "-columns", "line", "-input", "/project/src", "-output", "dst/p=1", "-file", "words.sh",
		"-cmdenv", "ONE=1",
		"-mapper", "words.sh", "-combiner", sum, "-reducer", sum, "-memory", "16MiB")
	OK(t, err)
	Equal(t, printed, "counter g / n = 2\n")
	Equal(t, script(t, "read dst"), "a\t1\t1\nb\t2\t1\n")
	for args, want := range map[string]string{
		"-mapper cat": "may be NONE", "-mapper cat -reducer cat -partitioner Other": "only partitioner", "-cacheFile x": "not defined",
	} {
		_, err := mr2(t, "", strings.Fields("stream -input src "+args)...)
		Fails(t, err, want)
	}
}

func TestACommandKeepsItsBackslashesAndKnowsItsInput(t *testing.T) {
	inFolder(t, map[string]string{"in.txt": "a,b\n"})
	script(t, "create table src (x string, y string) partitioned by (p string); create table dst (line string); "+
		"tunnel upload -acp true in.txt src/p=1")
	for _, mapper := range []string{`printf %s%s\n #a "b c"`, `sh -c 'echo $map_input_file $map_input_columns'`} {
		_, err := mr2(t, "", "stream", "-columns", "y,x", "-input", "src", "-output", "dst", "-mapper", mapper, "-reducer", "NONE",
			"-jobconf", "odps.mapred.output.overwrite=false")
		OK(t, err)
	}
	Equal(t, script(t, "read dst"), "#ab c\n/warehouse/src/p=1/ y,x\n")
}
