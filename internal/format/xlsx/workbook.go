package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/task"
)

// workbook is what a sheet's cells refer to.
type workbook struct {
	task    *task.Task
	archive *zip.Reader
	sheet   sheet
	is1904  bool
	// formats has what each style of cell shows.
	formats []shows
	// The shared strings lie one after another in text, and each has its end in ends.
	text []byte
	ends []uint32
}

type sheet struct {
	name, relation string
	isHidden       bool
	member         *zip.File
}

func openArchive(opened io.ReaderAt, size int64) (*zip.Reader, error) {
	if size < 0 {
		return nil, errors.New("a workbook cannot be read from a pipe: save it first")
	}
	archive, err := zip.NewReader(opened, size)
	if err == nil || errors.Is(err, zip.ErrInsecurePath) { // No member is written anywhere.
		return archive, nil
	}
	start := make([]byte, 4)
	if n, _ := opened.ReadAt(start, 0); string(start[:n]) == "\xD0\xCF\x11\xE0" {
		return nil, errors.New("it is an old .xls workbook, or has a password: save it as .xlsx, without one")
	}
	return nil, fmt.Errorf("the file is damaged, cut off or no .xlsx workbook: %w", err)
}

// stringsSize returns the bytes of the XML of the shared strings, which bound the memory that they take.
func stringsSize(archive *zip.Reader) (size int64) {
	for _, member := range archive.File {
		if isSharedStrings(member) {
			size = max(size, int64(min(member.UncompressedSize64, 1<<50)))
		}
	}
	return size
}

func isSharedStrings(member *zip.File) bool {
	name := strings.ToLower(member.Name)
	return strings.Contains(name, "sharedstrings") && strings.HasSuffix(name, ".xml")
}

func (w *workbook) member(name string) (*zip.File, error) {
	for _, member := range w.archive.File {
		if strings.EqualFold(strings.ReplaceAll(member.Name, `\`, "/"), name) {
			return member, nil
		}
	}
	return nil, fmt.Errorf("the file is damaged or no .xlsx workbook: it lacks %s", name)
}

func (w *workbook) walk(name string, visit func(*part, xml.StartElement) error) error {
	member, err := w.member(name)
	if err != nil {
		return err
	}
	return walk(w.task, member, visit)
}

type relation struct{ id, kind, target string }

// relationsOf returns the members that one refers to. Those of "" are the archive's own.
func (w *workbook) relationsOf(name string) (relations []relation, _ error) {
	dir, base := path.Split(name)
	err := w.walk(dir+"_rels/"+base+".rels", func(_ *part, element xml.StartElement) error {
		target, isAbsolute := strings.CutPrefix(attribute(element, "Target"), "/")
		if !isAbsolute {
			target = path.Join(dir, target)
		}
		relations = append(relations, relation{attribute(element, "Id"), path.Base(attribute(element, "Type")), target})
		return checkCount(len(relations))
	})
	return relations, err
}

// maxEntries is far above Excel's own limits on sheets and styles.
const maxEntries = 1 << 17

func checkCount(n int) error {
	if n > maxEntries {
		return damaged(fmt.Errorf("it has more than %d sheets or styles", maxEntries))
	}
	return nil
}

// load finds a sheet, and reads the styles and strings.
func (w *workbook) load(sheetName string) error {
	relations, err := w.relationsOf("")
	if err != nil {
		return err
	}
	main, found := lo.Find(relations, func(r relation) bool { return r.kind == "officeDocument" })
	if !found || !strings.HasSuffix(strings.ToLower(main.target), ".xml") {
		return errors.New("it is no .xlsx workbook: save it as one")
	}
	if relations, err = w.relationsOf(main.target); err != nil {
		return err
	}
	sheets, err := w.readSheets(main.target, relations)
	if err != nil {
		return err
	}
	if w.sheet, err = choose(sheets, sheetName); err != nil {
		return err
	}
	for _, r := range relations {
		switch {
		case r.id == w.sheet.relation:
			w.sheet.member, err = w.member(r.target)
		case r.kind == "styles":
			err = w.readStyles(r.target)
		case r.kind == "sharedStrings":
			err = w.readStrings(r.target)
		}
		if err != nil {
			return err
		}
	}
	if w.sheet.member == nil {
		return damaged(fmt.Errorf("it lacks the cells of the sheet %q", w.sheet.name))
	}
	return nil
}

func (w *workbook) readSheets(name string, relations []relation) (sheets []sheet, _ error) {
	err := w.walk(name, func(_ *part, element xml.StartElement) error {
		switch element.Name.Local {
		case "workbookPr":
			epoch := attribute(element, "date1904")
			w.is1904 = w.is1904 || epoch == "1" || epoch == "true"
		case "sheet":
			s := sheet{name: attribute(element, "name"), relation: attribute(element, "id")}
			s.isHidden = strings.Contains(strings.ToLower(attribute(element, "state")), "hidden")
			if !slices.ContainsFunc(relations, func(r relation) bool { return r.id == s.relation && r.kind == "chartsheet" }) {
				sheets = append(sheets, s)
			}
		}
		return checkCount(len(sheets))
	})
	return sheets, err
}

// choose never takes the first of several, since the others' rows would be lost in silence.
func choose(sheets []sheet, name string) (sheet, error) {
	chosen := lo.Filter(sheets, func(s sheet, _ int) bool { return name == "" && !s.isHidden || strings.EqualFold(s.name, name) })
	names := lo.Map(sheets, func(s sheet, _ int) string { return s.name })
	switch {
	case len(chosen) == 1:
		return chosen[0], nil
	case name == "":
		return sheet{}, fmt.Errorf("it has the sheets %q: name one with excel.ReadSheet", names)
	}
	return sheet{}, fmt.Errorf("it has no sheet %q, only %q", name, names)
}

func (w *workbook) readStrings(name string) error {
	member, err := w.member(name)
	if err != nil {
		return err
	}
	size := int64(min(member.UncompressedSize64, 1<<50))
	if err := checkStrings(w.task.Env.Pool, size); err != nil {
		return err
	}
	w.text = make([]byte, 0, size)
	return walk(w.task, member, func(p *part, element xml.StartElement) (err error) {
		if element.Name.Local == "si" {
			w.text, err = p.appendString(w.text)
			w.ends = append(w.ends, uint32(len(w.text)))
		}
		return err
	})
}

func checkStrings(budget *pool.Pool, size int64) error {
	if size > math.MaxUint32 {
		return errors.New("its shared strings are past the limit of 4 GiB")
	} else if size > budget.Working()/2 {
		return budget.CannotHold("the workbook's table of shared strings", size)
	}
	return nil
}

func (w *workbook) sharedString(index []byte) ([]byte, error) {
	i, err := strconv.Atoi(string(index))
	if err != nil || i < 0 || i >= len(w.ends) {
		return nil, damaged(fmt.Errorf("it has no shared string %s", text.Quote(index)))
	} else if i == 0 {
		return w.text[:w.ends[0]], nil
	}
	return w.text[w.ends[i-1]:w.ends[i]], nil
}
