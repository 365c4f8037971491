package lake

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/mr2/mr2/internal/task"
)

// metricsMode is what a table lets its manifests tell of a column.
type metricsMode struct {
	hasCounts, hasBounds bool
	// length is the most characters or bytes of a bound, or 0 for any.
	length int
}

func parseMetricsMode(text string) (metricsMode, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "none" || text == "counts" || text == "full" {
		return metricsMode{hasCounts: text != "none", hasBounds: text == "full"}, nil
	}
	length, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(text, "truncate("), ")"))
	if err != nil || length < 1 {
		return metricsMode{}, fmt.Errorf("its mode of metrics %q is not one of none, counts, truncate(n) and full", text)
	}
	return metricsMode{true, true, length}, nil
}

// addMetrics gives a data file the statistics that the table's properties allow.
func addMetrics(b *spec.DataFileBuilder, t *table.Table, columns []task.ColumnStatistics) error {
	sizes, values, nulls := map[int]int64{}, map[int]int64{}, map[int]int64{}
	least, greatest := map[int][]byte{}, map[int][]byte{}
	properties, schema := t.Properties(), t.Schema()
	for _, c := range columns {
		name, _ := schema.FindColumnName(c.ID)
		mode, err := parseMetricsMode(cmp.Or(properties[table.MetricsModeColumnConfPrefix+"."+name],
			properties[table.DefaultWriteMetricsModeKey], table.DefaultWriteMetricsModeDefault))
		if err != nil {
			return err
		} else if !mode.hasCounts {
			continue
		}
		sizes[c.ID], values[c.ID], nulls[c.ID] = c.Size, c.Values, c.Nulls
		columnType, known := schema.FindTypeByID(c.ID)
		if !known || !c.HasBounds || !mode.hasBounds {
			continue
		}
		least[c.ID] = truncate(columnType, boundOf(columnType, c.Least), mode.length)
		if bound, ok := truncateUp(columnType, boundOf(columnType, c.Greatest), mode.length); ok {
			greatest[c.ID] = bound
		}
	}
	b.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).LowerBoundValues(least).UpperBoundValues(greatest)
	return nil
}

// truncate returns the start of a string or a binary, and any other value whole.
func truncate(t spec.Type, bound []byte, length int) []byte {
	switch {
	case length == 0:
	case t.Equals(spec.PrimitiveTypes.Binary):
		return bound[:min(length, len(bound))]
	case t.Equals(spec.PrimitiveTypes.String):
		end := 0
		for range length {
			_, size := utf8.DecodeRune(bound[end:])
			end += size
		}
		return bound[:end]
	}
	return bound
}

// truncateUp returns a short value that is not below bound, if there is one.
func truncateUp(t spec.Type, bound []byte, length int) ([]byte, bool) {
	short := truncate(t, bound, length)
	if len(short) == len(bound) {
		return bound, true
	}
	for len(short) > 0 {
		last, size := utf8.DecodeLastRune(short)
		if t.Equals(spec.PrimitiveTypes.Binary) {
			last, size = rune(short[len(short)-1]), 1
		}
		short = slices.Clip(short[:len(short)-size])
		switch {
		case t.Equals(spec.PrimitiveTypes.Binary):
			if last < 0xFF {
				return append(short, byte(last+1)), true
			}
		case last != utf8.RuneError && utf8.ValidRune(last+1):
			return utf8.AppendRune(short, last+1), true
		}
	}
	return nil, false
}
