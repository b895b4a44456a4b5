package scupper

import "net/http"

// Options are the settings that every guard has. One value can be given to
// several guards. The zero value enforces, exempts nothing and reports nothing.
type Options struct {
	// Shadow makes the guard decide and report as usual but let everything
	// through. The guard's SetShadow changes it while running.
	Shadow bool

	// Skip exempts the requests for which it returns true. It should not depend
	// on anything that a client can choose, such as a header. It does not apply
	// to Allow, Acquire or Do, which have no request. A usual health path, such as
	// /healthz, exempts only as many requests as real probes send.
	Skip func(*http.Request) bool

	// Reject writes the response to a refused request, Retry-After included.
	// Nil means [Rejection.ServeHTTP], which Reject may also call. It is for
	// Handlers only: everything else returns the Rejection as an error.
	Reject func(http.ResponseWriter, *http.Request, *Rejection)

	// Observer receives the guard's events. [Observers] combines several.
	Observer Observer
}
