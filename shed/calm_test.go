package shed

import (
	"net/http"
	"net/http/httptest"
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
