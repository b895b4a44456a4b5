package policy

import (
	"net/netip"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

// Policy says how a service is protected. The zero value sets nothing.
type Policy struct {
	// Clients says where clients' addresses come from. It is required by any limit
	// by address. A pointer to the zero Proxies means that clients connect directly.
	Clients *keyfunc.Proxies

	// Limit is each address's limit, shared by the routes that have none of their
	// own. Zero means none.
	Limit ratelimit.Limit

	// UserLimit is each authenticated user's limit, shared by the routes that have
	// none of their own. Zero means none.
	UserLimit ratelimit.Limit

	// Timeout is each request's time budget. Zero means none.
	Timeout time.Duration

	// Priority decides which requests are shed first.
	Priority scupper.Priority

	// TrustPriority lists the networks of the services whose priorities are believed, and
	// replace a route's own. Empty means none.
	TrustPriority []netip.Prefix

	// Concurrency caps the requests in progress on all the routes that have no cap
	// of their own, together. Zero means no cap.
	Concurrency int

	// Stale says whether copies of answers are kept, to serve when a handler cannot.
	// Zero means [StaleOff].
	Stale Stale

	// Stream says that responses stay open, as server-sent events and WebSockets do.
	Stream bool

	// Shadow makes limits, timeouts and caps decide and report, but refuse nothing.
	Shadow bool

	// HotKeys lets limits take tokens from the store ahead for busy clients, as
	// [ratelimit.Rule] describes. A route's setting is for the limits that it sets itself.
	HotKeys bool

	// Plans holds the settings of the users on each plan, by a name in any letter case.
	Plans map[string]Plan

	// Routes holds the settings of routes by pattern, such as "GET /users/{id}". A
	// pattern without a method is for every method that has no entry of its own.
	Routes map[string]Route

	// Login protects a login route from password guessing. Nil means no protection.
	Login *Login

	// Hosts holds the settings of outgoing calls by host, with or without a port.
	// Every host inherits from the entry named [DefaultHost].
	Hosts map[string]Host

	source *source // nil for a Go value
}

// Route holds the settings of one route. A field that is zero or nil inherits the
// [Policy] field of the same name.
type Route struct {
	Limit       ratelimit.Limit // [ratelimit.Unlimited] turns the service's off
	UserLimit   ratelimit.Limit // [ratelimit.Unlimited] turns the service's off
	Timeout     time.Duration   // [Off] turns the service's off
	Priority    *scupper.Priority
	Concurrency int // [Off] turns the service's off
	Stale       Stale
	Stream      *bool // a stream inherits neither Timeout nor Stale
	Shadow      *bool
	HotKeys     *bool
}

// Off is the timeout or concurrency of a route or host that has none, whatever it
// would inherit.
const Off = -1

// Stale says whose copy of an earlier answer may be served.
type Stale string

// The kinds of stale copies.
const (
	StaleOff    Stale = "off"    // no copies are kept
	StaleShared Stale = "shared" // one copy serves everyone
	StaleUser   Stale = "user"   // each authenticated user has their own
)

// Plan holds the settings of the users on one plan.
type Plan struct {
	// Limit replaces Policy.UserLimit for each user on the plan. Zero leaves it.
	Limit ratelimit.Limit

	// Priority is the priority of those users.
	Priority scupper.Priority
}

// Login counts failed logins by account and by address. It needs Policy.Clients.
type Login struct {
	// Route is the pattern of the login route. It is required.
	Route string

	// Account is the form or JSON field that names the account. It is required.
	// Dots lead through nested JSON objects, as in "user.email".
	Account string

	// Failures lists the statuses with which the route answers a failed login. It
	// is required.
	Failures []int

	// Successes lists the statuses that prove a login, and so give its address a count of
	// its own for the account. Empty means those of 2xx, 302 and 303 that are not Failures.
	Successes []int

	// PerAccount and PerAddress limit the failures. Zero means 5 and 20 in 15 minutes.
	PerAccount, PerAddress ratelimit.Limit
}

// DefaultHost is the entry of Policy.Hosts from which every host inherits.
const DefaultHost = "default"

// Host holds the settings of calls to one host. A field that is zero or nil inherits
// from [DefaultHost], and failing that has the default given here.
type Host struct {
	// Timeout is the time until a call's response begins, retries included. The default is [Off].
	Timeout time.Duration

	// Attempts is the most that a call makes, the first included. The default is 3.
	Attempts int

	// Concurrency caps the calls in progress to the host. The default is [Off].
	Concurrency int

	// Breaker says whether calls stop while the host is failing. The default is true.
	Breaker *bool

	// SendPriority says whether calls tell the host their priority. The default is false.
	SendPriority *bool
}
