package infer

import (
	"fmt"
	"go/format"
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// GoStruct returns the declaration of a struct that reads the table. Its comment has the call and the imports.
func (t *Table) GoStruct(name string) ([]byte, error) {
	if !token.IsIdentifier(name) {
		return nil, fmt.Errorf("%q cannot be the name of a Go type", name)
	}
	w := &structWriter{imports: map[string]bool{}, isJSON: t.Format == JSON}
	body := w.structOf(lo.Map(t.Schema.Cells, func(cell *schema.Type, i int) schema.Field {
		return schema.Field{Name: t.Schema.Names[i], Type: cell}
	}), t.seen)
	var source strings.Builder
	if paths := slices.Sorted(maps.Keys(w.imports)); len(paths) > 0 {
		fmt.Fprintf(&source, "// It needs the imports %s.\n", strings.Join(paths, ", "))
	}
	return format.Source(fmt.Appendf(nil, "// %s is read by %s.\n%stype %[1]s %[4]s\n", name, t.call(name), &source, body))
}

func (t *Table) call(name string) string {
	arguments := []string{strconv.Quote(t.Path)}
	for _, o := range t.given() {
		arguments = append(arguments, o.call)
	}
	if t.hasFolders {
		arguments = append(arguments, "files.FolderColumns()")
	}
	function := map[string]string{
		CSV: "files.ReadCSV", TSV: "files.ReadTSV", JSON: "files.ReadJSON", Parquet: "files.ReadParquet", Excel: "excel.Read",
		Avro: "avro.Read",
	}[t.Format]
	if t.Sheet != "" {
		function, arguments = "excel.ReadSheet", slices.Insert(arguments, 1, strconv.Quote(t.Sheet))
	}
	return fmt.Sprintf("%s[%s](%s)", function, name, strings.Join(arguments, ", "))
}

type structWriter struct {
	imports map[string]bool
	isJSON  bool
}

func (w *structWriter) structOf(fields []schema.Field, seen *guess) string {
	body, taken := "struct {\n", map[string]bool{}
	for _, f := range fields {
		name := identifier(f.Name)
		for n := 2; taken[name]; n++ {
			name = fmt.Sprint(identifier(f.Name), n)
		}
		goType, options := w.typeOf(f.Type, seen.inner(f.Name))
		tag := "mr2:" + strconv.Quote(strings.Join(append([]string{f.Name}, options...), ","))
		taken[name] = true
		if f.Name == "-" && options == nil {
			tag = `mr2:"-,optional"`
		} else if w.isJSON && options == nil && !strings.ContainsAny(f.Name, ",\\\"'`") {
			tag = "json:" + strconv.Quote(f.Name)
		}
		if strconv.CanBackquote(tag) {
			body += fmt.Sprintf("%s %s `%s`\n", name, goType, tag)
		} else {
			body += fmt.Sprintf("%s %s %q\n", name, goType, tag)
		}
	}
	return body + "}"
}

// identifier makes OrderID of order_id.
func identifier(column string) (name string) {
	for word := range strings.FieldsFuncSeq(column, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if upper := strings.ToUpper(word); slices.Contains([]string{"ID", "URL", "UUID", "IP", "API", "JSON", "HTTP", "SKU"}, upper) {
			name += upper
		} else if word == upper {
			name += lo.Capitalize(word)
		} else {
			first, size := utf8.DecodeRuneInString(word)
			name += string(unicode.ToUpper(first)) + word[size:]
		}
	}
	if !token.IsExported(name) {
		return "X" + name
	}
	return name
}

// typeOf makes a pointer of whatever may be NULL.
func (w *structWriter) typeOf(t *schema.Type, seen *guess) (goType string, options []string) {
	isNullable := t.AllowsNull() && (seen == nil || seen.hasNull || seen.values == 0)
	switch t = t.NonNull(); t.Kind {
	case schema.Slice:
		goType, options = w.typeOf(t.Elem, seen.inner(""))
		return "[]" + goType, options
	case schema.Map:
		key, _ := w.scalarOf(t.Key)
		goType, options = w.typeOf(t.Elem, nil)
		return "map[" + key + "]" + goType, options
	case schema.Struct:
		goType = w.structOf(t.Fields, seen)
	default:
		goType, options = w.scalarOf(t)
	}
	if isNullable && t.Kind != schema.Bytes && t.Logical != schema.JSON {
		goType = "*" + goType
	}
	return goType, options
}

func (w *structWriter) scalarOf(t *schema.Type) (goType string, options []string) {
	from := func(path, name string) string {
		w.imports[strconv.Quote(path)] = true
		return name
	}
	const ours = "github.com/mr2/mr2/scalar"
	unit := map[time.Duration]string{time.Millisecond: "millis", time.Nanosecond: "nanos"}[t.Unit]
	switch {
	case t.Logical == schema.Date:
		return from(ours, "scalar.Date"), nil
	case t.Logical == schema.UUID:
		return from("github.com/google/uuid", "uuid.UUID"), nil
	case t.Logical == schema.JSON:
		return from("encoding/json", "json.RawMessage"), nil
	case t.Logical == schema.TimeOfDay:
		return from("time", "time.Duration"), lo.Compact([]string{"time", unit})
	case t.Kind == schema.Time:
		if options = lo.Compact([]string{unit, map[bool]string{true: "local"}[t.Local]}); len(options) == 0 {
			options = nil
		}
		return from("time", "time.Time"), options
	case t.Kind == schema.BigDecimal && t.Precision > scalar.MaxDigits:
		return from("github.com/shopspring/decimal", "decimal.Decimal"), nil
	case t.Kind == schema.BigDecimal && t.Precision > 0:
		return from(ours, "scalar.Decimal"), []string{t.String()}
	case t.Kind == schema.BigDecimal:
		return from(ours, "scalar.Decimal"), nil
	case t.Kind == schema.Bytes:
		return "[]byte", nil
	case t.Kind == schema.Float && t.Bits != 0:
		return "float32", nil
	case t.Bits != 0:
		return fmt.Sprint(map[bool]string{true: "uint", false: "int"}[t.Unsigned], t.Bits), nil
	}
	return t.Go.String(), nil
}
