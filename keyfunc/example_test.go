package keyfunc_test

import (
	"fmt"
	"log"
	"net/http/httptest"
	"net/netip"

	"github.com/scupper-go/scupper/keyfunc"
)

func ExampleClientIP() {
	balancers := netip.MustParsePrefix("10.0.0.0/8")
	ip, err := keyfunc.ClientIP(keyfunc.Proxies{Header: "X-Forwarded-For", Trusted: []netip.Prefix{balancers}})
	if err != nil {
		log.Fatal(err)
	}

	r := httptest.NewRequest("GET", "/", nil)
	r.RemoteAddr = "10.0.0.7:40000"
	r.Header.Set("X-Forwarded-For", "192.0.2.1, 203.0.113.9") // the client made up the first
	fmt.Println(ip(r))
	// Output: 203.0.113.9
}
