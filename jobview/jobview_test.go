package jobview_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/jobview"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

const markup = `<script>document.title="ran"</script>`

func counting(work func(c stage.Task) error) pipeline.Pipeline {
	keys := pipeline.AddMapper(pipeline.From(pipeline.Slice(lo.Range(1234))),
		stage.MapFunc(func(c *stage.Context[int, int], _ int64, n int) error {
			c.Counter(markup, "rows").Add(1)
			return errors.Join(work(c), c.Emit(n%3, n))
		})).Named(markup)
	return keys.AddReducer(stage.NewSumReducer).To(pipeline.Discard()).Set(markup, markup)
}

func nothing(stage.Task) error { return nil }

func get(h http.Handler, method, url string) (int, string) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, url, nil))
	return w.Code, w.Body.String()
}

func TestThePageShowsRunningJobsAndABoundedHistory(t *testing.T) {
	h := jobview.NewHandler(2)
	running, err := job.Submit(t.Context(), counting(func(c stage.Task) error {
		<-c.Context().Done()
		return nil
	}), h.Watch())
	OK(t, err)
	ids := lo.Times(3, func(int) string { return lo.Must(job.Run(t.Context(), counting(nothing), h.Watch())).ID })
	_, list := get(h, http.MethodGet, "/any/prefix/")
	Equal(t, lo.Map(append(ids, running.ID()), func(id string, _ int) bool { return strings.Contains(list, `href="?job=`+id) }),
		[]bool{false, true, true, true})
	running.Kill()
	<-running.Done()

	var summary job.Result
	_, body := get(h, http.MethodGet, "/?format=json&job="+running.ID())
	OK(t, json.Unmarshal([]byte(body), &summary))
	Equal(t, summary.Status, job.StatusKilled)
	Equal(t, lo.T2(get(h, http.MethodGet, "/?job="+ids[0])).A, http.StatusNotFound)
	Equal(t, lo.T2(get(h, http.MethodPost, "/")).A, http.StatusMethodNotAllowed)
}

func TestASavedPageKeepsTextAsTextAndNeedsNothingElse(t *testing.T) {
	result, _ := job.Run(t.Context(), counting(func(stage.Task) error { return errors.New(markup) }), job.Name(markup))
	var page strings.Builder
	OK(t, jobview.WritePage(&page, result))
	Fails(t, errors.New(page.String()), "Failed attempts", "&lt;script&gt;")
	Equal(t, regexp.MustCompile(`<script|src=|href="[^d]|http-equiv`).FindString(page.String()), "")
}
