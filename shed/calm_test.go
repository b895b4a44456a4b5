package shed

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/scupper-go/scupper/internal/testkit"
)

func TestACalmRequestTakesNoLock(t *testing.T) {
	s := testkit.Must(New(Config{}))
	s.mu.Lock()
	defer s.mu.Unlock()
	w := httptest.NewRecorder()
	s.Handler(http.NotFoundHandler()).ServeHTTP(w, testkit.Request("GET /"))
	testkit.Equal(t, "status", w.Code, http.StatusNotFound)
}

func TestBriefRequestsAreCountedExactly(t *testing.T) {
	const callers, each = 4, 5000
	s := testkit.Must(New(Config{}))
	handler := s.Handler(testkit.OK)
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			w, routes := httptest.NewRecorder(), []*http.Request{testkit.Request("GET /a"), testkit.Request("GET /b")}
			for i := range each {
				handler.ServeHTTP(w, routes[i/100%2])
			}
		})
	}
	running.Wait()
	stats := s.Stats()
	testkit.Equal(t, "in flight", stats.InFlight, 0)
	testkit.Equal(t, "kinds", len(stats.Kinds), 2)
	for _, kind := range stats.Kinds {
		testkit.Equal(t, kind.Name, kind.Admitted, callers*each/2)
	}
}
