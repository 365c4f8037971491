package lake

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"
)

var notInAvroName = regexp.MustCompile(`^\d|\W`)

// withAvroNames returns metadata whose partition fields have names that a manifest can hold, escaped as other engines do.
// The library uses them as they are, and fails on one such as "my key". Readers go by IDs, and the catalog never sees these names.
func withAvroNames(metadata table.Metadata) (table.Metadata, error) {
	var layouts []spec.PartitionSpec
	isChanged := false
	for _, layout := range metadata.PartitionSpecs() {
		var fields []spec.PartitionField
		for _, f := range layout.Fields() {
			isChanged = isChanged || notInAvroName.MatchString(f.Name)
			f.Name = notInAvroName.ReplaceAllStringFunc(f.Name, func(c string) string { return fmt.Sprintf("_x%X", []rune(c)[0]) })
			fields = append(fields, f)
		}
		layouts = append(layouts, spec.NewPartitionSpecID(layout.ID(), fields...))
	}
	if !isChanged {
		return metadata, nil
	}
	var document map[string]json.RawMessage
	encoded, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &document); err != nil {
		return nil, err
	}
	document["partition-specs"] = lo.Must(json.Marshal(layouts))
	return table.ParseMetadataBytes(lo.Must(json.Marshal(document)))
}

// truncationWraps is for an integer whose truncation is below the least of its type. That comes out as one of the greatest.
func truncationWraps(transform spec.Transform, value spec.Literal) bool {
	if _, truncates := transform.(spec.TruncateTransform); !truncates {
		return false
	}
	switch result := transform.Apply(spec.Optional[spec.Literal]{Val: value, Valid: true}).Val.(type) {
	case spec.Int32Literal:
		return result > value.(spec.Int32Literal)
	case spec.Int64Literal:
		return result > value.(spec.Int64Literal)
	}
	return false
}

// partitionOf names a file's partition, as in "day=2024-01-31/id_bucket=3". It is equal for just the files of one.
func partitionOf(t *table.Table, file spec.DataFile) string {
	var parts []string
	layout, values := t.Metadata().PartitionSpecByID(int(file.SpecID())), file.Partition()
	for _, f := range layout.Fields() {
		if value := values[f.FieldID]; value == nil {
			parts = append(parts, f.Name+" is null")
		} else {
			source, _ := t.Schema().FindTypeByID(f.SourceID())
			parts = append(parts, f.Name+"="+url.PathEscape(textOf(f.Transform.ResultType(source), value)))
		}
	}
	return strings.Join(parts, "/")
}

// textOf returns a partition's value as a column of text would have it. A manifest may give a time as a plain number.
func textOf(t spec.Type, value any) string {
	switch v := value.(type) {
	case []byte:
		return string(v)
	case spec.DecimalLiteral:
		return v.Val.ToString(int32(v.Scale))
	case spec.Decimal:
		return v.Val.ToString(int32(v.Scale))
	case spec.Date:
		return v.ToTime().Format(time.DateOnly)
	case spec.Time:
		return time.UnixMicro(int64(v)).UTC().Format("15:04:05.999999")
	case spec.Timestamp:
		return v.ToTime().Format(time.RFC3339Nano)
	case spec.TimestampNano:
		return v.ToTime().Format(time.RFC3339Nano)
	case float32:
		return textOf(t, float64(v))
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return textOf(t, n)
		}
	case float64:
		if float64(int64(v)) == v && !t.Equals(spec.PrimitiveTypes.Float32) && !t.Equals(spec.PrimitiveTypes.Float64) {
			return textOf(t, int64(v))
		}
		return strconv.FormatFloat(v, 'f', -1, 64)
	case int:
		return textOf(t, int64(v))
	case int32:
		return textOf(t, int64(v))
	case int64:
		switch t.(type) {
		case spec.DateType:
			return textOf(t, spec.Date(v))
		case spec.TimeType:
			return textOf(t, spec.Time(v))
		case spec.TimestampType, spec.TimestampTzType:
			return textOf(t, spec.Timestamp(v))
		case spec.TimestampNsType, spec.TimestampTzNsType:
			return textOf(t, spec.TimestampNano(v))
		}
	}
	return fmt.Sprint(value)
}

// defaultOf returns the text of a column in files that are older than it, if it is a scalar with such a value, known exactly.
func defaultOf(f spec.NestedField) (string, bool) {
	if _, isNested := f.Type.(spec.NestedType); isNested || f.InitialDefault == nil {
		return "", false
	}
	switch f.Type.(type) {
	case spec.Int64Type, spec.TimestampNsType, spec.TimestampTzNsType:
		if n, isFloat := f.InitialDefault.(float64); isFloat && math.Abs(n) >= 1<<53 { // The library may have rounded it.
			return "", false
		}
	case spec.BinaryType, spec.FixedType:
		if digits, ok := f.InitialDefault.(string); ok {
			decoded, err := hex.DecodeString(digits)
			return string(decoded), err == nil
		}
	}
	return textOf(f.Type, f.InitialDefault), true
}
