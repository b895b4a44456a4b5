package record

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestALateWriteAfterATimeoutReachesNoOtherResponse(t *testing.T) {
	for range 100 {
		timedOut, _, loan := Borrow(httptest.NewRecorder())
		timedOut.WriteHeader(http.StatusGatewayTimeout)
		loan.Return()

		other := httptest.NewRecorder()
		_, rec, loan := Borrow(other)
		_, _ = timedOut.Write([]byte("secret"))
		if other.Body.Len() > 0 || rec.Status() != 0 {
			t.Fatalf("another response got %q, with status %d", other.Body, rec.Status())
		}
		loan.Return()
	}
}

func TestABorrowedRecordStartsBlank(t *testing.T) {
	for range 100 {
		w, rec, loan := Borrow(httptest.NewRecorder())
		if facts := rec.Facts(); rec.Status() != 0 || facts.Route != "" || facts.Personal {
			t.Fatalf("it has status %d and facts %+v", rec.Status(), facts)
		}
		rec.Facts().Route, rec.Facts().Personal = "GET /", true
		w.WriteHeader(http.StatusCreated)
		loan.Return()
	}
}
