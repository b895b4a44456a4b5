package shed_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
)

const prioritySecret = "0123456789abcdef"

// sentFor returns the header that a service with the secret sends for a priority.
func sentFor(secret string, priority scupper.Priority) (value string) {
	transport := Must(shed.NewPriorities(shed.PrioritiesConfig{Secret: secret})).Transport(Direct(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		value = r.Header.Get("Scupper-Priority")
	})))
	r := Request("GET http://orders.test/", "Scupper-Priority", "high")
	_ = Must(transport.RoundTrip(r.WithContext(scupper.WithPriority(r.Context(), priority)))).Body.Close()
	return value
}

func TestWhosePriorityIsBelieved(t *testing.T) {
	trusted := Must(keyfunc.ParseNetworks("10.0.0.0/8"))
	var (
		direct   = shed.PrioritiesConfig{Trusted: trusted}
		balanced = shed.PrioritiesConfig{Trusted: trusted, Proxies: keyfunc.Proxies{Header: "X-Forwarded-For", Trusted: trusted}}
		signing  = shed.PrioritiesConfig{Trusted: trusted, Secret: prioritySecret}
		signed   = sentFor(prioritySecret, scupper.PriorityCritical)
	)
	for name, c := range map[string]struct {
		config                   shed.PrioritiesConfig
		peer, forwardedFor, sent string
		believed                 bool
	}{
		"by default":                      {shed.PrioritiesConfig{}, "127.0.0.1", "", "critical", false},
		"a service":                       {direct, "10.0.0.1", "", "critical", true},
		"as typed":                        {direct, "10.0.0.1", "", " Critical ", true},
		"junk":                            {direct, "10.0.0.1", "", strings.Repeat("\xff", 1<<16), false},
		"two values":                      {direct, "10.0.0.1", "", "critical\ncritical", false},
		"a stranger":                      {direct, "203.0.113.9", "", "critical", false},
		"an undeclared balancer":          {direct, "10.0.0.1", "203.0.113.9", "critical", false},
		"a client behind a balancer":      {balanced, "10.0.0.1", "10.0.0.2, 203.0.113.9", "critical", false},
		"a service behind a balancer":     {balanced, "10.0.0.1", "10.0.0.2", "critical", true},
		"a client behind a TCP proxy":     {signing, "10.0.0.1", "", "critical", false},
		"a gateway":                       {signing, "10.0.0.1", "203.0.113.9", signed, true},
		"a stranger with a signature":     {signing, "203.0.113.9", "", signed, false},
		"another secret":                  {signing, "10.0.0.1", "", sentFor(prioritySecret+"!", scupper.PriorityCritical), false},
		"another priority's signature":    {signing, "10.0.0.1", "", strings.Replace(sentFor(prioritySecret, scupper.PriorityLow), "low", "critical", 1), false},
		"a service that is first to sign": {direct, "10.0.0.1", "", signed, true},
	} {
		r := Request("GET /")
		r.RemoteAddr, r.Header["Scupper-Priority"] = c.peer+":4000", strings.Split(c.sent, "\n")
		if c.forwardedFor != "" {
			r.Header.Set("X-Forwarded-For", c.forwardedFor)
		}
		w := Serve(Must(shed.NewPriorities(c.config)).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			Equal(t, name, scupper.PriorityFrom(r.Context()) == scupper.PriorityCritical, c.believed)
			Equal(t, name+": header passed on", len(r.Header["Scupper-Priority"]), 0)
			w.WriteHeader(http.StatusNoContent)
		})), r)
		Equal(t, name+": status", w.Code, http.StatusNoContent)
	}
}

func TestOnlyTheContextsPriorityIsSent(t *testing.T) {
	Equal(t, "low", sentFor("", scupper.PriorityLow), "low")
	Equal(t, "normal", sentFor("", scupper.PriorityNormal), "")
	Equal(t, "out of range", sentFor("", 100), "critical")
}

func TestNoPriorityFollowsARedirectToAnotherHost(t *testing.T) {
	var seen []string
	client := http.Client{Transport: Must(shed.NewPriorities(shed.PrioritiesConfig{})).Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
		seen = append(seen, r.Header.Get("Scupper-Priority"))
		response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: r}
		if next := map[string]string{"/1": "/2", "/2": "http://other.test/3", "/3": "/4"}[r.URL.Path]; next != "" {
			response.StatusCode, response.Header["Location"] = http.StatusFound, []string{next}
		}
		return response, nil
	}))}
	ctx := scupper.WithPriority(t.Context(), scupper.PriorityHigh)
	_ = Must(client.Do(Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://orders.test/1", nil)))).Body.Close()
	Equal(t, "sent", strings.Join(seen, ","), "high,high,,")
}

func TestBadPrioritiesConfig(t *testing.T) {
	for field, config := range map[string]shed.PrioritiesConfig{
		"Secret": {Secret: "short"}, "Trusted[0]": {Trusted: []netip.Prefix{{}}}, "Proxies": {Proxies: keyfunc.Proxies{Hops: 1}},
	} {
		_, err := shed.NewPriorities(config)
		ErrorNames(t, err, "PrioritiesConfig."+field)
	}
}
