// Package echoadapter runs scupper's guards in echo v5. [Wrap] makes echo middleware of
// them, and [Route] tells them which route a request is for.
//
// Either also prepares the Echo for guards, so call them before it serves. From then on, a
// handler may return a *scupper.Rejection, or the error of its request's context, and the
// client is answered as by scupper.WriteError.
//
// It is a module of its own, so that only users of echo depend on echo.
package echoadapter
