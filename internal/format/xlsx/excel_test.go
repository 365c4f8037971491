package xlsx_test

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/excel"
	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

const testdata = "../../../excel/testdata/"

func collect[T any](t *testing.T, source pipeline.Source[T], options ...job.Option) ([]T, error) {
	var rows []T
	_, err := job.Run(t.Context(), pipeline.From(source).To(pipeline.Into(&rows)), options...)
	return rows, err
}

func failure[T any](t *testing.T, source pipeline.Source[T], options ...job.Option) error {
	_, err := collect(t, source, options...)
	return err
}

func TestCellsAreReadAsStoredInBothEpochs(t *testing.T) {
	type row struct {
		At          time.Time
		Clock, Took time.Duration
		Share       float64
		Paid        bool
		Gap         *int
		Note        string
	}
	want := row{time.Date(2024, 1, 31, 9, 30, 1, 0, time.UTC), 570 * time.Minute, 36 * time.Hour, 0.256, true, nil, "a & é"}
	rows, err := collect(t,
		excel.Read[row](testdata+"190?.xlsx", files.Header(), files.NumberLayout("1.234,5"), files.TimeLayout("2.1.06")))
	OK(t, err)
	Equal(t, rows, []row{want, want})
}

func TestEachRefusalNamesItsMend(t *testing.T) {
	type sale struct {
		SKU    string
		Amount *float64
	}
	const path = testdata + "sales.xlsx"
	options := []files.Option{files.Header()}
	Fails(t, failure(t, excel.Read[sale](path)), path, `"Notes" "Sales"`, "excel.ReadSheet")
	Fails(t, failure(t, excel.ReadSheet[sale](path, "Costs")), path, `no sheet "Costs"`)
	Fails(t, failure(t, excel.ReadSheet[sale](path, "sales", options...)), path, "files.SkipLines(2)")
	options = append(options, files.SkipLines(2))
	Fails(t, failure(t, excel.ReadSheet[sale](path, "sales", options...)), "Sales!C7", "#N/A", "files.Null")
	options = append(options, files.Null("#N/A"))
	Fails(t, failure(t, excel.ReadSheet[sale](path, "sales", options...)), "Sales!C8", "no stored value", "files.Footer")
	rows, err := collect(t, excel.ReadSheet[sale](path, "sales", append(options, files.Footer("Total"))...))
	OK(t, err)
	Equal(t, rows, []sale{{"007", new(19.99)}, {"1234", new(5.0)}, {"x", nil}})
	Fails(t, failure(t, files.ReadCSV[sale](path)), "excel.Read")
}

// workbook returns a file with this XML for its sheet and its shared strings.
func workbook(t *testing.T, sheet, shared string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range map[string]string{
		"_rels/.rels":     `<R><R Id="1" Type="x/officeDocument" Target="xl/workbook.xml"/></R>`,
		"xl/workbook.xml": `<workbook><sheet name="S" r:id="1"/></workbook>`,
		"xl/_rels/workbook.xml.rels": `<R><R Id="1" Type="x/worksheet" Target="s.xml"/><R Id="2" Type="x/styles" Target="styles.xml"/>` +
			`<R Id="3" Type="x/sharedStrings" Target="sharedStrings.xml"/></R>`,
		"xl/styles.xml":        `<s><cellXfs><xf/><xf numFmtId="14"/></cellXfs></s>`,
		"xl/sharedStrings.xml": "<sst>" + shared + "</sst>",
		"xl/s.xml":             sheet,
	} {
		lo.Must(io.WriteString(lo.Must(archive.Create(name)), content))
	}
	OK(t, archive.Close())
	return File(t, "in.xlsx", packed.String())
}

func TestWhatExcelItselfStores(t *testing.T) {
	const shared = `<si><r><rPr><b/></rPr><t>a</t></r><r><t>_x000D_b</t></r><rPh><t>guide</t></rPh></si>`
	for cell, want := range map[string]string{
		`<c t="s"><v>0</v></c>`:                     "a\rb",
		`<c><f>1+1</f><v>2</v></c>`:                 "2",
		`<c t="str"><f>A2</f><v>007</v></c>`:        "007",
		`<c><v>19.989999999999998</v></c>`:          "19.99",
		`<c><v>1.5E+20</v></c>`:                     "150000000000000000000",
		`<c s="1"><v>59</v></c>`:                    "1900-02-28",
		`<c s="1"><v>61</v></c>`:                    "1900-03-01",
		`<c t="inlineStr"><is><t>#N/A</t></is></c>`: "#N/A",
	} {
		rows, err := collect(t, excel.Read[string](workbook(t, "<w><row>"+cell+"</row></w>", shared)))
		OK(t, err)
		Equal(t, rows, []string{want})
	}
	Fails(t, failure(t, excel.Read[string](workbook(t, `<w><row><c s="1"><v>60</v></c></row></w>`, ""))), "S!A1", "no day")
	Fails(t, failure(t, excel.Read[time.Time](workbook(t, `<w><row><c><v>45000</v></c></row></w>`, ""))), "formatted as a date")
}

func TestDamageIsAnErrorThatNamesTheFile(t *testing.T) {
	const sheet = `<w><row><c><v>1</v></c></row><row><c><v>2</v></c></row></w>`
	for cut := range len(sheet) {
		Fails(t, failure(t, excel.Read[int](workbook(t, sheet[:cut], ""))), "in.xlsx", "cut off")
	}
	whole := string(lo.Must(os.ReadFile(testdata + "1900.xlsx")))
	Fails(t, failure(t, excel.Read[int](File(t, "in.xlsx", whole[:len(whole)/2]))), "in.xlsx", "cut off")
	Fails(t, failure(t, excel.Read[int](workbook(t, `<w><row><c t="s"><v>9</v></c></row></w>`, ""))), "in.xlsx", "damaged")
}

func TestStringsPastTheBudgetAreRefused(t *testing.T) {
	path := workbook(t, "<w/>", strings.Repeat("<si><t>a string</t></si>", 400_000))
	Fails(t, failure(t, excel.Read[string](path), job.Memory(32<<20)), "in.xlsx", "shared strings")
}

func TestASheetThatLacksItsTitleIsNotSkippedWhole(t *testing.T) {
	type row struct{ Note string }
	options := []files.Option{files.Header(), files.SkipLines(2)}
	Fails(t, failure(t, excel.Read[row](testdata+"1900.xlsx", options...)), "1900.xlsx", "row 1 looks like the header", "files.SkipLines")

	rows, err := collect(t, excel.Read[row](testdata+"1900.xlsx", files.Header(), files.SkipLines(0)))
	OK(t, err)
	Equal(t, rows, []row{{"a & é"}})

	type other struct{ SKU string } // To these columns, both rows are a title.
	none, err := collect(t, excel.Read[other](testdata+"1900.xlsx", options...))
	OK(t, err)
	Equal(t, len(none), 0)
}

func TestALockFileIsNoInput(t *testing.T) {
	_, err := collect(t, excel.Read[string](filepath.Join(filepath.Dir(File(t, "~$sales.xlsx", "someone")), "*.xlsx")))
	Fails(t, err, "names no input files")
}

// FuzzSheet checks that any sheet and shared strings give rows, or an error that names the file and is no panic.
func FuzzSheet(f *testing.F) {
	f.Add(`<w><row r="1"><c t="s"><v>0</v></c><c r="B1" s="1"><v>45322.5</v></c><c t="inlineStr"><is><t>1&amp;</t></is></c></row></w>`,
		`<si><r><t>a_x000D_</t></r></si>`)
	f.Add(`<w><!-- x --><row><c t="e"><f>1/0</f><v>#DIV/0!</v></c><c t="b"><v><![CDATA[1]]></v></c></row></w>`, "")
	type row struct {
		Name string
		At   *time.Time
		N    *float64
	}
	f.Fuzz(func(t *testing.T, sheet, shared string) {
		err := failure(t, excel.Read[row](workbook(t, sheet, shared)), job.Memory(16<<20), job.Workers(1))
		if err != nil && (strings.Contains(err.Error(), "\ngoroutine ") || !strings.Contains(err.Error(), "in.xlsx")) {
			t.Fatal(err)
		}
	})
}
