package statement

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mr2/mr2/table"
)

func (s *scanner) statement() Statement {
	switch {
	case s.accept("create"):
		return s.create()
	case s.accept("drop resource"):
		return &DropResource{Name: s.argument("a resource's name")}
	case s.accept("drop table") || s.accept("drop view"):
		return &Drop{IfExists: s.accept("if exists"), Table: s.table()}
	case s.accept("alter table"):
		return s.alter()
	case s.accept("truncate table"):
		return &Truncate{Table: s.table(), Partitions: s.partitions()}
	case s.accept("desc") || s.accept("describe"):
		return &Describe{Table: s.table()}
	case s.accept("show tables") || s.accept("list tables"):
		return &ShowTables{}
	case s.accept("show partitions") || s.accept("list partitions"):
		return &ShowPartitions{Table: s.table()}
	case s.accept("list resources") || s.accept("show resources"):
		return &ListResources{}
	case s.accept("read"):
		return s.read()
	case s.accept("add jar"):
		s.arguments()
		return &AddJar{}
	case s.accept("add"):
		return s.addResource()
	case s.accept("set"):
		return s.set(false)
	case s.accept("setproject"):
		return s.set(true)
	case s.accept("tunnel upload") || s.accept("tunnel u"):
		return &Tunnel{Upload: true, Arguments: s.arguments()}
	case s.accept("tunnel download") || s.accept("tunnel d"):
		return &Tunnel{Arguments: s.arguments()}
	case s.accept("jar"):
		s.fail("a job is a Go program here: run it in place of the jar command")
	case slices.Contains([]string{"select", "with", "from"}, strings.ToLower(s.peekWord())):
		return &Select{SQL: s.query()}
	}
	s.expected("CREATE, DROP, ALTER TABLE, TRUNCATE TABLE, DESC, SHOW TABLES, SHOW PARTITIONS, READ, SELECT, ADD, SET, SETPROJECT, " +
		"TUNNEL UPLOAD or TUNNEL DOWNLOAD")
	return nil
}

func (s *scanner) partition() table.Partition {
	partition := table.Partition{}
	s.list(func() {
		name := strings.ToLower(s.name("a partition column"))
		if _, again := partition[name]; again {
			s.fail("the partition column %q is named twice", name)
		}
		s.require("=")
		partition[name] = s.literal("a value")
	})
	return partition
}

func (s *scanner) alter() Statement {
	alter := &AlterPartitions{Table: s.table()}
	if s.accept("add columns") || s.accept("add column") {
		comments := map[string]string{}
		return &AddColumns{Table: alter.Table, Columns: s.columns(comments), Comments: comments}
	} else if alter.Drop = s.accept("drop"); alter.Drop {
		alter.Lenient = s.accept("if exists")
	} else if s.accept("add") {
		alter.Lenient = s.accept("if not exists")
	} else {
		s.expected("ADD COLUMNS, ADD PARTITION or DROP PARTITION")
	}
	if alter.Partitions = s.partitions(); alter.Partitions == nil {
		s.expected("PARTITION")
	}
	return alter
}

func (s *scanner) partitions() (partitions []table.Partition) {
	for s.accept("partition") || partitions != nil && s.accept(", partition") {
		partitions = append(partitions, s.partition())
	}
	return partitions
}

func (s *scanner) columnNames() (names []string) {
	s.list(func() { names = append(names, s.name("a column's name")) })
	return names
}

func (s *scanner) read() Statement {
	read := &Read{Table: s.table(), Limit: -1}
	s.skipSpace()
	if strings.HasPrefix(s.rest(), "(") {
		read.Columns = s.columnNames()
	}
	if s.accept("partition") {
		read.Partition = s.partition()
	}
	if !s.atEnd() {
		read.Limit = s.number("a number of rows")
	}
	return read
}

func (s *scanner) addResource() Statement {
	add := &AddResource{}
	switch {
	case s.accept("file") || s.accept("py"):
		add.Path = s.argument("a file's path")
		add.Name = filepath.Base(add.Path)
	case s.accept("table"):
		add.Table = s.table()
		add.Name = add.Table
		if s.accept("partition") {
			add.Partition = s.partition()
		}
	default:
		s.expected("FILE, TABLE or JAR")
	}
	for !s.atEnd() {
		switch {
		case s.accept("as"):
			add.Name = s.argument("a resource's name")
		case s.accept("comment"):
			s.literal("a comment")
		case s.accept("- f"):
			add.Force = true
		default:
			s.expected("AS, COMMENT or -f")
		}
	}
	return add
}

func (s *scanner) set(project bool) Statement {
	set := &Set{Project: project}
	if s.atEnd() {
		return set
	}
	name, value, ok := strings.Cut(strings.Join(s.arguments(), " "), "=")
	if set.Name, set.Value = strings.TrimSpace(name), strings.TrimSpace(value); !ok || set.Name == "" {
		s.fail("found %.40q, expected name=value", name)
	}
	return set
}
