package proof

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

const module = "github.com/mr2/mr2/"

func goList(t *testing.T, args ...string) string {
	return string(lo.Must(exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()))
}

// layers has the packages from the bottom up. Each may import only those before it; a folder stands for all below it.
var layers = strings.Fields(`
	scalar internal/base internal/schema internal/batch internal/codec internal/hashtable internal/aggregate record sortorder
	internal/storage internal/ledger internal/commit internal/shuffle/spill internal/task
	internal/shuffle internal/join internal/lookup internal/window
	internal/format/text internal/format/json internal/dataset internal/format internal/convert internal/changefeed
	internal/fileio internal/rdbms internal/lake
	internal/exec/operator internal/plan internal/exec internal/checkpoint internal/engine
	internal/runtime/sqlplan internal/warehouse internal/runtime
	partitioner stage pipeline files excel avro job op table stream database iceberg pipelinetest jobview progressbar telemetry
	sqlmode spark s3 internal/cli internal/testing cmd examples bench`)

// strangers has what a part must not know of, although it lies below it.
var strangers = map[string]string{
	"internal/plan":                          `internal/(storage|commit|dataset|format)`,
	"internal/exec":                          `internal/(commit|dataset|format)`,
	"internal/engine":                        `internal/(dataset|format)`,
	"internal/runtime/(local|spark|runmode)": `internal/(dataset|format|warehouse)`,
	"internal/format":                        `internal/commit`,
}

func TestImportsPointOneWay(t *testing.T) {
	layerOf := func(name string) int {
		for ; name != "." && !slices.Contains(layers, name); name = path.Dir(name) {
		}
		return slices.Index(layers, name)
	}
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")) {
		names := lo.FilterMap(strings.Fields(line), func(name string, _ int) (string, bool) { return strings.CutPrefix(name, module) })
		for _, imported := range names[1:] {
			isStranger := lo.SomeBy(lo.Keys(strangers), func(part string) bool {
				return regexp.MustCompile(part).MatchString(names[0]) && regexp.MustCompile(strangers[part]).MatchString(imported)
			})
			if layerOf(imported) > layerOf(names[0]) || isStranger {
				t.Errorf("%s imports %s", names[0], imported)
			}
		}
	}
}

func TestTheCoreLinksNoOptionalLibrary(t *testing.T) {
	heavy := regexp.MustCompile(
		`.*(duckdb|aws-sdk|opentelemetry|mpb|pgx|iceberg|sqlite|protobuf|avro|xlsx|ocf|runtime/spark).*|.*parquet-go/parquet-go\n`)
	Equal(t, heavy.FindAllString(goList(t, "-deps", module+"job", module+"op", module+"files", module+"table", module+"stream",
		module+"pipelinetest", module+"jobview"), -1), nil)
}

// fences has, for each way past Go's type system, the packages under internal that may take it. No public one may.
var fences = map[string]string{
	`"unsafe"`: `base/memory|schema|codec|runtime/duckdb`,
	// These skip bounds checks in the loops over every byte or slot.
	`memory\.(Span|As)`: `base/(digits|gunzip)|schema|codec|hashtable|shuffle|join|format/(delimited|parquet)`,
	// These read or write values whose types only the type tree knows.
	`schema\.Ref`: `batch|codec|hashtable|aggregate.*|task|shuffle|join|window|exec.*|dataset|format/.*|convert|rdbms.*|lake|` +
		`runtime/duckdb|testing/(model|typegen)`,
}

func TestAddressesStayBehindTheirFence(t *testing.T) {
	const root = "../../../"
	OK(t, fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := os.ReadFile(root + name)
		for use, allowed := range fences {
			if regexp.MustCompile(use).Match(source) && !regexp.MustCompile("^internal/("+allowed+")$").MatchString(path.Dir(name)) {
				t.Errorf("%s has %s", name, use)
			}
		}
		return err
	}))
}
