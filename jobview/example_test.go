package jobview_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/jobview"
	"github.com/mr2/mr2/pipeline"
)

func ExampleHandler() {
	page := jobview.NewHandler(100)
	if _, err := job.Run(context.Background(), pipeline.From(pipeline.Slice([]int{1})).
		To(pipeline.Discard()), job.Name("nightly"), page.Watch()); err != nil {
		panic(err)
	}
	response := httptest.NewRecorder()
	page.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(strings.Contains(response.Body.String(), "nightly"))
	// Output: true
}
