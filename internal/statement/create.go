package statement

import (
	"maps"
	"slices"
	"strings"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/opaque"
	"github.com/mr2/mr2/record"
)

func (s *scanner) create() Statement {
	s.require("table")
	c := &Create{IfNotExists: s.accept("if not exists")}
	c.Name, c.ColumnComments = s.table(), map[string]string{}
	c.Columns = s.columns(c)
	for !s.atEnd() {
		s.clause(c)
	}
	return c
}

func (s *scanner) columns(c *Create) record.Schema {
	var names []string
	var types []codec.ColumnType
	s.list(func() {
		name, typeName := s.name("a column's name"), s.name("a type")
		if strings.HasPrefix(s.rest(), "(") {
			typeName += "(…)"
		}
		t, err := codec.ParseColumnType(typeName)
		if names, types = append(names, name), append(types, t); err != nil {
			s.fail("column %q: %w", name, err)
		}
		if s.accept("comment") {
			c.ColumnComments[name] = s.literal("a comment")
		}
	})
	schema, err := codec.NewSchema(names, types)
	if err != nil {
		s.fail("%w", err)
	}
	return record.Schema(opaque.Wrap(schema))
}

func (s *scanner) clause(c *Create) {
	switch {
	case s.accept("comment"):
		c.Comment = s.literal("a comment")
	case s.accept("partitioned by"):
		c.PartitionBy = s.columns(c)
	case s.accept("lifecycle"):
		c.HasLifecycle = s.number("a number of days") > 0
	case s.accept("tblproperties"):
		s.properties(map[string]*string{"compression": &c.Compression})
	default:
		s.expected("COMMENT, PARTITIONED BY, TBLPROPERTIES or the end of the statement")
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
