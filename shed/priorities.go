package shed

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/keyfunc"
)

// PrioritiesConfig configures [Priorities]. The zero value believes nobody.
type PrioritiesConfig struct {
	// Trusted lists the networks of the services whose priorities are believed. A request that
	// one of them only forwards, as its X-Forwarded-For or the like shows, is not believed
	// without a Secret.
	Trusted []netip.Prefix

	// Proxies describes the load balancers in front of this server, so that a trusted service
	// is recognised behind them.
	Proxies keyfunc.Proxies

	// Secret, of at least 16 bytes, is shared by the services. With one, priorities are signed,
	// and only signed ones are believed. It is needed to believe a gateway, and if Trusted
	// covers a proxy that adds no forwarding header.
	Secret string
}

// Priorities carries requests' priorities from one service to the next, in the header
// Scupper-Priority. It is safe for concurrent use.
type Priorities struct {
	trusts func(*http.Request) bool
	signed bool
	values [scupper.PriorityCritical - scupper.PriorityBackground + 1]string // of the header, by importance
}

const minSecretLen = 16

// NewPriorities returns a Priorities, or an error that names the bad field.
func NewPriorities(config PrioritiesConfig) (*Priorities, error) {
	if n := len(config.Secret); n > 0 && n < minSecretLen {
		return nil, fmt.Errorf("shed: PrioritiesConfig.Secret has %d bytes, must have at least %d", n, minSecretLen)
	}
	for i, prefix := range config.Trusted {
		if !prefix.IsValid() {
			return nil, fmt.Errorf("shed: PrioritiesConfig.Trusted[%d] is not a valid prefix", i)
		}
	}
	trusts, err := keyfunc.From(config.Proxies, config.Trusted...)
	if err != nil {
		return nil, fmt.Errorf("shed: PrioritiesConfig.Proxies: %w", err)
	}
	p := &Priorities{trusts: trusts, signed: config.Secret != ""}
	for i := range p.values {
		p.values[i] = sign(config.Secret, (scupper.PriorityBackground + scupper.Priority(i)).String())
	}
	p.values[importance(scupper.PriorityNormal)] = "" // it leaves the choice to the next service
	return p, nil
}

// sign returns a priority's name, followed by its signature if there is a secret.
func sign(secret, name string) string {
	if secret == "" {
		return name
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(header.Priority + ": " + name))
	return fmt.Sprintf("%s;sig=%x", name, mac.Sum(nil)[:16])
}

// Handler gives a request the priority that a trusted service sent with it, in place of the one in
// its context. It removes the header, believed or not, so that next cannot pass it on. Put it outside
// the shedder.
func (p *Priorities) Handler(next http.Handler) http.Handler {
	return memo.Beside(next).Handler(func(w http.ResponseWriter, r *http.Request) {
		inner := header.WithPriority(r, "")
		if inner == r {
			next.ServeHTTP(w, r)
			return
		}
		if priority := p.believed(r); priority != scupper.PriorityNormal {
			inner = inner.WithContext(scupper.WithPriority(r.Context(), priority))
		}
		defer guard.HandBack(r, inner)
		next.ServeHTTP(w, inner)
	})
}

// believed returns the priority that a trusted service sent with r, or else normal.
func (p *Priorities) believed(r *http.Request) scupper.Priority {
	sent := r.Header[header.Priority]
	if len(sent) != 1 { // a proxy may have added its own to a client's
		return scupper.PriorityNormal
	}
	name, _, _ := strings.Cut(sent[0], ";")
	var priority scupper.Priority
	if priority.UnmarshalText([]byte(name)) != nil || !p.vouchedFor(r, sent[0], priority) {
		return scupper.PriorityNormal
	}
	return priority
}

func (p *Priorities) vouchedFor(r *http.Request, value string, priority scupper.Priority) bool {
	if !p.signed {
		return p.trusts(r)
	}
	// No client can have written a signed priority, so a trusted peer may also be one that forwards.
	return subtle.ConstantTimeCompare([]byte(value), []byte(p.values[importance(priority)])) == 1 &&
		(p.trusts(r) || p.trusts(&http.Request{RemoteAddr: r.RemoteAddr}))
}

// Transport sends the priority in each call's context, unless it is normal, in place of any that the
// call's header holds. It sends none after a redirect to another host. Use it only for calls to your own
// services. A nil next means [http.DefaultTransport].
func (p *Priorities) Transport(next http.RoundTripper) http.RoundTripper {
	return guard.NewTransport(next, func(next http.RoundTripper, r *http.Request) (*http.Response, error) {
		value := ""
		if !redirectedAway(r) {
			value = p.values[importance(scupper.PriorityFrom(r.Context()))]
		}
		return next.RoundTrip(header.WithPriority(r, value))
	})
}

// redirectedAway reports whether redirects have led a call from one host to another.
func redirectedAway(r *http.Request) bool {
	for hop := r; hop.Response != nil; hop = hop.Response.Request {
		if from := hop.Response.Request; from == nil || guard.Host(from) != guard.Host(r) {
			return true
		}
	}
	return false
}
