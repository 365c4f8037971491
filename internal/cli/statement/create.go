package statement

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/table"
)

func (s *scanner) create() Statement {
	c := &Create{}
	isView := s.accept("view")
	if !isView && s.accept("external") {
		c.External = &table.External{}
	}
	if !isView && !s.accept("table") {
		s.expected("TABLE, EXTERNAL TABLE or VIEW")
	}
	c.IfNotExists = s.accept("if not exists")
	c.Name, c.ColumnComments = s.table(), map[string]string{}
	if isView {
		return s.view(c)
	}
	c.Columns = s.columns(c.ColumnComments)
	for !s.atEnd() {
		if c.External == nil || !s.externalClause(c.External) {
			s.clause(c)
		}
	}
	if e := c.External; e != nil && e.Format == "" {
		e.Format = cmp.Or(map[string]string{".json": "json", ".jsonl": "json",
			".parquet": "parquet"}[strings.ToLower(filepath.Ext(e.Location))], "csv")
	}
	return c
}

func (s *scanner) view(c *Create) Statement {
	s.skipSpace()
	if strings.HasPrefix(s.rest(), "(") {
		c.ViewColumns = s.columnNames()
	}
	if s.accept("comment") {
		c.Comment = s.literal("a comment")
	}
	s.require("as")
	c.Query = s.query()
	return c
}

func (s *scanner) externalClause(e *table.External) bool {
	switch {
	case s.accept("stored as") || s.accept("stored by"):
		name := strings.ToLower(s.literal("a format"))
		name = strings.TrimSuffix(strings.TrimPrefix(name, "com.aliyun.odps."), "storagehandler")
		e.Format = cmp.Or(map[string]string{"textfile": "csv", "tsv": "csv", "jsonfile": "json"}[name], name)
		e.Separator = cmp.Or(e.Separator, map[string]string{"tsv": "\t"}[name])
	case s.accept("row format delimited fields terminated by"):
		e.Separator = s.literal("a separator")
	case s.accept("with serdeproperties") || s.accept("tblproperties"):
		var header string
		s.properties(map[string]*string{
			"odps.text.option.delimiter": &e.Separator, "separatorchar": &e.Separator, "odps.text.option.header.lines.count": &header,
			"skip.header.line.count": &header,
		})
		e.Header = e.Header || header == "1"
		if header != "" && header != "0" && header != "1" {
			s.fail("a header has 0 lines or 1, not %q", header)
		}
	case s.accept("location"):
		e.Location = strings.TrimPrefix(s.literal("a path"), "file://")
	default:
		return false
	}
	return true
}

func (s *scanner) clustering(ranged bool) *table.Clustering {
	c := &table.Clustering{By: s.columnNames(), Ranged: ranged}
	if s.accept("sorted by") {
		s.list(func() {
			name, order := s.name("a column's name"), sortorder.Asc
			if !s.accept("asc") && s.accept("desc") {
				order = sortorder.Desc
			}
			c.SortBy = append(c.SortBy, order(name))
		})
	}
	if s.accept("into") {
		c.Buckets = s.number("a number of buckets")
		s.require("buckets")
	} else if !ranged {
		s.expected("INTO n BUCKETS")
	}
	return c
}

func (s *scanner) columns(comments map[string]string) record.Schema {
	var declarations []string
	s.list(func() {
		name := s.name("a column's name")
		declared := s.columnType(0)
		if _, err := schema.ParseType(declared); err != nil {
			s.fail("column %q: %w", name, err)
		}
		declarations = append(declarations, schema.Declare(name, declared))
		if s.accept("comment") {
			comments[name] = s.literal("a comment")
		}
	})
	columns, err := schema.Parse(strings.Join(declarations, ","))
	if err != nil {
		s.fail("%w", err)
	}
	return record.Schema(opaque.Wrap(columns))
}

// columnType returns a type as a schema string writes it.
func (s *scanner) columnType(depth int) string {
	name := s.name("a type")
	var parts []string
	s.skipSpace()
	if strings.HasPrefix(s.rest(), "(") {
		s.list(func() { parts = append(parts, strconv.Itoa(s.number("a size"))) })
		return name + "(" + strings.Join(parts, ",") + ")"
	} else if depth > schema.MaxDepth {
		s.fail("a type is nested deeper than the limit of %d", schema.MaxDepth)
	}
	if !s.accept("<") {
		return name
	}
	for more := true; more; more = s.accept(",") {
		if !strings.EqualFold(name, "struct") {
			parts = append(parts, s.columnType(depth+1))
			continue
		}
		field := s.name("a field's name")
		s.require(":")
		parts = append(parts, schema.Declare(field, s.columnType(depth+1)))
	}
	s.require(">")
	return name + "<" + strings.Join(parts, ",") + ">"
}

func (s *scanner) clause(c *Create) {
	switch {
	case s.accept("comment"):
		c.Comment = s.literal("a comment")
	case s.accept("partitioned by"):
		c.PartitionBy = s.columns(c.ColumnComments)
	case s.accept("clustered by"):
		c.Clustering = s.clustering(false)
	case s.accept("range clustered by"):
		c.Clustering = s.clustering(true)
	case s.accept("lifecycle"):
		c.HasLifecycle = s.number("a number of days") > 0
	case s.accept("tblproperties"):
		s.properties(map[string]*string{"compression": &c.Compression})
	default:
		s.expected("COMMENT, PARTITIONED BY, CLUSTERED BY, TBLPROPERTIES or the end of the statement")
	}
}

func (s *scanner) properties(known map[string]*string) {
	s.list(func() {
		name := s.literal("a property")
		value := known[strings.ToLower(name)]
		if value == nil {
			s.fail("the property %q is not one of %q", name, slices.Sorted(maps.Keys(known)))
			return
		}
		s.require("=")
		*value = s.literal("a value")
	})
}
