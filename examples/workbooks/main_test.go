package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

func TestEachWorkbookIsLoadedOnce(t *testing.T) {
	dir := Folder(t, map[string]string{"inbox/notes.txt": ""})
	workbook := lo.Must(os.ReadFile("../../excel/testdata/sales.xlsx"))
	for night, name := range []string{"monday.xlsx", "tuesday.xlsx"} {
		OK(t, os.WriteFile(filepath.Join(dir, "inbox", name), append(workbook, make([]byte, night)...), 0o666))
		OK(t, loadWorkbooks(t.Context(), dir))
		OK(t, loadWorkbooks(t.Context(), dir))
		sales := lo.Must(job.Collect(t.Context(), pipeline.From(files.ReadParquet[Sale](dir+"/sales"))))
		bad := lo.Must(job.Collect(t.Context(), pipeline.From(files.ReadJSON[files.BadRow](dir+"/rejected"))))
		Equal(t, []int{len(sales), len(bad)}, []int{2 * (night + 1), night + 1})
		Equal(t, bad[night].Value.Line, 7)
		Fails(t, errors.New(bad[night].Value.Reason), "Sales!C7", "#N/A")
	}
}
