package main

import (
	"testing"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestThePagesStatementsAndJob(t *testing.T) { InEachMode(t, testInMode) }

func testInMode(t *testing.T, setMode string) {
	t.Chdir(Folder(t, map[string]string{"data1.txt": "hello,odps\n", "data2.txt": "hello,world\n"}))
	w := Warehouse(t, `
		CREATE TABLE wc_in1(key STRING, value STRING);
		CREATE TABLE wc_in2(key STRING, value STRING);
		CREATE TABLE mr_multiinout_out1 (key STRING, cnt BIGINT);
		CREATE TABLE mr_multiinout_out2 (key STRING, cnt BIGINT)  PARTITIONED BY (a string, b string);
		ALTER TABLE mr_multiinout_out2 ADD PARTITION (a='1', b='1');
		ALTER TABLE mr_multiinout_out2 ADD PARTITION (a='2', b='2');
		-- The job's code isn't in a jar.
		add jar data\resources\mapreduce-examples.jar -f;
		tunnel upload data1.txt wc_in1;
		tunnel upload data2.txt wc_in2;`+setMode)
	OK(t, run(t.Context(), []string{"wc_in1,wc_in2", "mr_multiinout_out1,mr_multiinout_out2|a=1/b=1|out1,mr_multiinout_out2|a=2/b=2|out2"}))
	Equal(t, Script(t, w, "read mr_multiinout_out1"), "default,1\n")
	Equal(t, Script(t, w, "read mr_multiinout_out2"), "odps,1,1,1\nworld,1,1,1\nout1,1,1,1\nhello,2,2,2\nout2,1,2,2\n")

	Fails(t, run(t.Context(), []string{"wc_in1", "mr_multiinout_out1"}), `"out1" has no sink`)
	Equal(t, Script(t, w, "read mr_multiinout_out1"), "default,1\n")
}
