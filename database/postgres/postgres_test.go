package postgres_test

import (
	"context"
	"log"
	"strings"
	"testing"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/database/postgres"
	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
)

func TestAnErrorKeepsThePasswordToItself(t *testing.T) {
	_, malformed := postgres.Open("postgres://ann:secret@host:port/shop")
	db, err := postgres.Open("password=secret host=" + t.TempDir())
	OK(t, err)
	_, absent := job.Collect(t.Context(), pipeline.From(database.Read[int](db, "t")))
	Fails(t, absent, "read table t", "connect")
	Equal(t, strings.Contains(malformed.Error()+absent.Error(), "secret"), false)
}

func ExampleOpen() {
	db, err := postgres.Open("postgres://localhost/shop")
	if err != nil {
		log.Fatal(err)
	}
	orders := pipeline.From(database.Read[record.Record](db, "orders", database.Ranges("id", 8)))
	if _, err := job.Run(context.Background(), op.Values(orders).To(files.WriteParquet("orders"))); err != nil {
		log.Fatal(err)
	}
}
