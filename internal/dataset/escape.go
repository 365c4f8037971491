package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// How a value that has no text of its own is spelled as a folder. A string that
// would look the same has its first byte escaped.
const (
	hiveNull   = "__HIVE_DEFAULT_PARTITION__"
	plainNull  = "null"
	plainEmpty = "%empty"
)

// MaxNameLength is the longest file name that common file systems take, in bytes.
const MaxNameLength = 255

// escape makes one visible path element of any text, on any system, in the way
// that url.PathUnescape, Hive and DuckDB reverse. With guard, the first byte is escaped too.
func escape(text string, guard bool) string {
	var out strings.Builder
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		unsafe := r == utf8.RuneError || unicode.IsControl(r) || strings.ContainsRune(`"#%'*/:<=>?[\]^{|}`, r)
		trimmed := i+size == len(text) && (r == '.' || r == ' ') // Windows drops these.
		if unsafe || trimmed || guard && i == 0 {
			for _, b := range []byte(text[i : i+size]) {
				fmt.Fprintf(&out, "%%%02X", b)
			}
		} else {
			out.WriteString(text[i : i+size])
		}
		i += size
	}
	return out.String()
}

// IsHidden reports whether a folder as input skips this name.
func IsHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

// PlainName returns the folder of a value in MultiStorage's layout.
func PlainName(v task.PartitionValue) string { return plainName(v, runtime.GOOS) }

// device matches the names that Windows reserves. They are escaped only there, since elsewhere they have folders already.
var device = regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)

func plainName(v task.PartitionValue, system string) string {
	switch {
	case v.IsNull:
		return plainNull
	case v.Value == "":
		return plainEmpty
	}
	return escape(v.Value, v.Value == plainNull || IsHidden(v.Value) || system == "windows" && device.MatchString(v.Value))
}

// HiveName returns the k=v folder of a value.
func HiveName(v task.PartitionValue) string {
	value := hiveNull
	if !v.IsNull { // DuckDB reads the word null as NULL too.
		value = escape(v.Value, v.Value == hiveNull || strings.EqualFold(v.Value, plainNull))
	}
	return escape(v.Column, IsHidden(v.Column)) + "=" + value
}

// ParseHiveName reverses HiveName. Text that is not validly escaped is taken as it is.
func ParseHiveName(name string) (task.PartitionValue, bool) {
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			return plain
		}
		return text
	}
	column, value, ok := strings.Cut(name, "=")
	if value == hiveNull {
		return task.PartitionValue{Column: unescape(column), IsNull: true}, column != ""
	}
	return task.PartitionValue{Column: unescape(column), Value: unescape(value), IsNullWord: value == "NULL"}, ok && column != ""
}

// PartitionOf returns the k=v folders in dir, outermost first.
func PartitionOf(dir string) (levels []task.PartitionValue) {
	for name := range strings.SplitSeq(filepath.ToSlash(dir), "/") {
		if level, ok := ParseHiveName(name); ok {
			levels = append(levels, level)
		}
	}
	return levels
}

// Namer returns the Layout.Name of Hive's layout or of MultiStorage's. The
// extensions are those of the format and of its compression.
func Namer(hive bool, extension, compressed string) func([]task.PartitionValue, int) (string, error) {
	return func(partition []task.PartitionValue, number int) (string, error) {
		if hive || len(partition) == 0 {
			return filepath.Join(HivePath(partition), fmt.Sprintf("part-%05d%s%s", number, extension, compressed)), nil
		}
		names := lo.Map(partition, func(v task.PartitionValue, _ int) string { return PlainName(v) })
		folders := lo.Map(names, func(name string, _ int) string { return name + compressed })
		return filepath.Join(filepath.Join(folders...), fmt.Sprintf("%s-%04d%s", strings.Join(names, "-"), number, compressed)), nil
	}
}

// HivePath returns the k=v folders of a partition.
func HivePath(partition []task.PartitionValue) string {
	return filepath.Join(lo.Map(partition, func(v task.PartitionValue, _ int) string { return HiveName(v) })...)
}

// WithBareUnderscores changes Hive's names so that a column's leading _ stands as it is, which is how DuckDB reads it.
// A folder that has it escaped keeps that spelling, or a partition would get two folders.
func (l *Layout) WithBareUnderscores(files storage.FS, dir string) (*Layout, error) {
	const escaped = string(filepath.Separator) + "%5F"
	if !slices.ContainsFunc(l.Levels, func(level Level) bool { return strings.HasPrefix(level.Name, "_") }) {
		return l, nil
	}
	if file, err := firstFile(files, dir); err != nil && !errors.Is(err, fs.ErrNotExist) ||
		file != nil && strings.Contains(file.Path[len(dir):], escaped) {
		return l, err
	}
	bare := *l
	bare.Name = func(partition []task.PartitionValue, number int) (string, error) {
		name, err := l.Name(partition, number)
		return strings.ReplaceAll(escaped[:1]+name, escaped, escaped[:1]+"_")[1:], err
	}
	return &bare, nil
}
