package stack_test

import (
	"net/http"
	"testing"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func TestPriorityTravelsByOptIn(t *testing.T) {
	const trusting, sending = "trust_priority: 192.0.2.0/24\n", "hosts: {orders.test: {send_priority: true}}\n"
	for name, c := range map[string]struct{ policy, path, received, here, sent string }{
		"by default":                {"", "/", "critical", "normal", ""},
		"a health probe":            {"", "/healthz", "critical", "normal", ""},
		"believed":                  {trusting, "/", "critical", "critical", ""},
		"passed on":                 {trusting + sending, "/", "critical", "critical", "critical"},
		"a client's own":            {sending + "priority: low", "/", "critical", "low", "low"},
		"lower than the route's":    {trusting + sending + "priority: high", "/", "low", "low", "low"},
		"normal leaves the route's": {trusting + sending + "priority: high", "/", "normal", "high", "high"},
		"another host":              {trusting + "hosts: {other.test: {send_priority: true}}", "/", "high", "high", ""},
	} {
		guards := Must(stack.New(stack.Config{Policy: Must(policy.Parse("policy", []byte(c.policy+"\ntimeout: 1m")))}))
		here, sent := "", "no call"
		transport := guards.Transport(Direct(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { sent = r.Header.Get("Scupper-Priority") })))
		Serve(Must(guards.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			here = scupper.PriorityFrom(r.Context()).String() + r.Header.Get("Scupper-Priority")
			call := Request("GET http://orders.test/", "Scupper-Priority", "critical").WithContext(r.Context())
			_ = Must(transport.RoundTrip(call)).Body.Close()
		}))), Request("GET "+c.path, "Scupper-Priority", c.received))
		Equal(t, name+": here", here, c.here)
		Equal(t, name+": sent", sent, c.sent)
		Equal(t, name+": closing", guards.Close(), nil)
	}
}

func TestAShortPrioritySecretIsNamed(t *testing.T) {
	_, err := stack.New(stack.Config{PrioritySecret: "short"})
	ErrorNames(t, err, "Config.PrioritySecret")
}
