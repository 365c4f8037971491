package files

import (
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/pipeline"
)

// WriteLines writes the one column of each pair as a line, to dir/part-00000.txt and so on.
func WriteLines(dir string, options ...Option) pipeline.Sink {
	return writeText(fileio.WriteLines, dir, dataset.LinesFormat, options)
}

// WriteTSV writes plain delimited text to dir/part-00000.tsv and so on. It has no
// quoting, so a value that holds the separator or a line break fails the job.
func WriteTSV(dir string, options ...Option) pipeline.Sink {
	return writeText(fileio.WriteTSV, dir, ".tsv", options)
}

// WriteCSV writes CSV by RFC 4180, with LF line ends, to dir/part-00000.csv and so on.
func WriteCSV(dir string, options ...Option) pipeline.Sink {
	return writeText(fileio.WriteCSV, dir, ".csv", options)
}

// WriteJSON writes JSON Lines to dir/part-00000.jsonl and so on. Bytes are base64,
// and NaN and the infinities are strings. A string must be UTF-8.
func WriteJSON(dir string, options ...Option) pipeline.Sink {
	return writeText(fileio.WriteJSON, dir, ".jsonl", options)
}

// WriteParquet writes dir/part-00000.parquet and so on. A time must fit [TimeUnit], a
// decimal its tag or [DecimalScale], and a string must be UTF-8.
func WriteParquet(dir string, options ...Option) pipeline.Sink {
	s := fileio.Configure(fileio.WriteParquet, options)
	format := func(columns []dataset.Column) (dataset.Format, error) {
		return parquet.NewFormat(parquet.Options{
			Compression: s.Compression, DecimalScale: s.DecimalScale, TimeUnit: s.TimeUnit, RoundTimes: s.RoundTimes, Style: s.Style,
		}, columns)
	}
	return pipeline.Sink(opaque.Wrap(s.Sink(dir, dataset.ParquetFormat, format)))
}

func writeText(use option.Use, dir, extension string, options []Option) pipeline.Sink {
	s := fileio.Configure(use, options)
	format := func(columns []dataset.Column) (dataset.Format, error) {
		return delimited.NewFormat(s.Dialect, s.Style, columns)
	}
	return pipeline.Sink(opaque.Wrap(s.Sink(dir, extension, format)))
}
