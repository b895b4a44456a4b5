package record

import "net/http"

// Treatment is what a [Layer] does with a response.
type Treatment uint8

// The treatments.
const (
	Pass Treatment = iota // it is sent
	Copy                  // it is sent, and the interceptor is shown the body
	Hold                  // nothing is sent, so that the interceptor can answer in its place
)

// Interceptor is a guard that copies responses or replaces them.
type Interceptor interface {
	// Intercept is called with the final status, before anything has been sent.
	Intercept(status int) Treatment

	// Copy is given each part of the body once it has been sent. It reports whether it wants the rest.
	Copy(p []byte) bool

	// Spoil is called if a response that is being copied is not whole, and if the connection is hijacked.
	Spoil()

	// Flushing is called before the first flush of a response that is not known to be long-lived.
	Flushing()
}

// Layer is the memory of a wrapper that has an interceptor. Guards further in share it, and so see the
// handler's status, while those further out see what was sent.
type Layer struct {
	writer      writer
	facts       Facts // unless a wrapper further out has them
	interceptor Interceptor
}

// Wrap readies a zero Layer. It returns the writer to use in place of w, and the request's facts.
func (l *Layer) Wrap(w http.ResponseWriter, interceptor Interceptor) (http.ResponseWriter, *Facts) {
	facts := &l.facts
	if outer := Of(w); outer != nil {
		facts = outer.facts
	}
	l.interceptor = interceptor
	l.writer.ResponseWriter, l.writer.layer, l.writer.record.facts = w, l, facts
	return &l.writer, facts
}

// Status returns the final status that the handler wrote, or 0.
func (l *Layer) Status() int { return l.writer.record.Status() }

// InterceptorOf returns the interceptor nearest to w, following Unwrap methods, or nil.
func InterceptorOf(w http.ResponseWriter) Interceptor {
	for tracked := nearest(w); tracked != nil; tracked = nearest(tracked.ResponseWriter) {
		if tracked.layer != nil {
			return tracked.layer.interceptor
		}
	}
	return nil
}

// intercept lets the interceptor choose how to treat a response that is about to begin.
func (w *writer) intercept(status int) {
	if w.layer != nil && w.record.status == 0 {
		w.treatment = w.layer.interceptor.Intercept(status)
	}
}

// copy shows the interceptor a part of the body, unless sending it failed.
func (w *writer) copy(p []byte, err error) {
	if w.treatment == Copy && (err != nil || !w.layer.interceptor.Copy(p)) {
		w.spoil()
	}
}

// spoil ends the copying of a response, if there is any.
func (w *writer) spoil() {
	if w.treatment == Copy {
		w.treatment = Pass
		w.layer.interceptor.Spoil()
	}
}
