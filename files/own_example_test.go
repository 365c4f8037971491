package files_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

func ExampleReadWith_xml() {
	type Order struct {
		Customer string
		Cents    int64
	}
	parse := func(file io.Reader, rows *files.Rows[Order]) error {
		var document struct {
			Orders []Order `xml:"order"`
		}
		err := xml.NewDecoder(file).Decode(&document)
		for i := 0; err == nil && i < len(document.Orders); i++ {
			err = rows.Emit(document.Orders[i])
		}
		return err
	}
	fmt.Println(job.Collect(context.Background(), pipeline.From(files.ReadWith("testdata/orders.xml", parse))))
	// Output: [{0 {Ann 250}}] <nil>
}

func ExampleReadWith_fixedWidth() {
	type Order struct {
		Customer string
		Cents    int64
	}
	parse := func(file io.Reader, rows *files.Rows[Order]) (err error) {
		lines := bufio.NewScanner(file)
		for err == nil && lines.Scan() {
			line := fmt.Sprintf("%-16s", lines.Text())
			if cents, bad := strconv.ParseInt(strings.TrimSpace(line[8:]), 10, 64); bad != nil {
				err = rows.Reject(lines.Text(), bad)
			} else {
				err = rows.Emit(Order{strings.TrimSpace(line[:8]), cents})
			}
		}
		return cmp.Or(err, lines.Err())
	}
	fmt.Println(job.Collect(context.Background(), pipeline.From(files.ReadWith("testdata/orders.txt", parse))))
	// Output: [{0 {Ann 250}}] <nil>
}
