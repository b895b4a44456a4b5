package shed

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestEachMethodIsAKind(t *testing.T) {
	for path, want := range map[string]string{
		"/shop.v1.OrderFulfilmentService/GetV2": "POST /shop.v1.OrderFulfilmentService/GetV2",
		"/orders/A123":                          "POST /orders/*",
	} {
		r := httptest.NewRequest(http.MethodPost, path, nil)
		r.Header.Set("Content-Type", "application/grpc")
		if got := kindName("", r); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
