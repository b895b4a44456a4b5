package breaker

import "io"

// timedBody keeps the time spent waiting for an upload out of a call's.
type timedBody struct {
	io.ReadCloser
	call *call
}

func (b *timedBody) Read(p []byte) (int, error) {
	if b.call.circuit == nil { // it is not being judged
		return b.ReadCloser.Read(p)
	}
	b.call.circuit.pause(b.call)
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { // the client's fault, whatever the answer
		b.call.ignore(nothing)
	}
	b.call.circuit.resume(b.call)
	return n, err
}
