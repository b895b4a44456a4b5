package record

import (
	"net/http"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/rpc"
)

// StreamAge is how long a response must stay open after it was first flushed, to be long-lived.
const StreamAge = time.Second

// call is the facts of a request that claims to be a gRPC, gRPC-Web or Connect streaming call. The claim
// only makes the wrappers look at the response, whose own Content-Type says whether it is one.
type call struct {
	header    http.Header // of the response
	flushed   bool
	flushedAt time.Duration
}

// reply is the response to a call, as one wrapper sees it.
type reply struct {
	rpc.Frames
	header http.Header
}

// Expect lets the wrappers read the outcome of r if it is a call. A guard that judges a request by its
// status calls it first.
func (f *Facts) Expect(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && !f.expected {
		f.expect(w, r)
	}
}

func (f *Facts) expect(w http.ResponseWriter, r *http.Request) {
	f.expected = true
	if rpc.ProtocolIn(r.Header).Framed() {
		f.call = &call{header: w.Header()}
	}
}

// MayBeCall reports whether the request claims to be a call with frames.
func (f *Facts) MayBeCall() bool { return f.call != nil }

// Protocol returns the protocol of a response that has begun and has frames, or else [rpc.None].
func (rec *Record) Protocol() rpc.Protocol {
	if rec == nil || rec.reply == nil {
		return rpc.None
	}
	return rec.reply.Protocol
}

// LacksTrailers reports whether a gRPC response has begun, and has not been given its status.
func (rec *Record) LacksTrailers() bool {
	if rec.Protocol() != rpc.GRPC {
		return false
	}
	_, ended := rpc.CodeIn(rec.reply.header)
	return !ended
}

// callStatus is Status for a request that claims to be a call.
func (rec *Record) callStatus() int {
	if rec.reply != nil {
		return rec.reply.Status(rec.reply.header)
	}
	// A handler may set the headers of a trailers-only response, and leave net/http to send them.
	if h := rec.facts.call.header; rec.status == 0 && rpc.ProtocolIn(h).Framed() {
		if code, ended := rpc.CodeIn(h); ended {
			return code.Status()
		}
	}
	return rec.status
}

// beginReply starts to follow a response with status 200, if it is a call's.
func (w *writer) beginReply() {
	h := w.Header()
	if p := rpc.ProtocolIn(h); p.Framed() {
		w.record.reply = &reply{rpc.Frames{Protocol: p}, h}
	}
}

// scan follows a part of a call's response. Its second message shows it to be a stream.
func (w *writer) scan(p []byte) {
	reply := w.record.reply
	reply.Scan(p)
	if reply.Messages > 1 {
		w.record.facts.markFlushed()
	}
}

// NoteClientStream notes that the client of a call has sent several messages, so that the call is a
// stream. It is for a [Watcher], and so tells none.
func (rec *Record) NoteClientStream() {
	if rec.reply != nil {
		rec.facts.flushed = true
	}
}

// noteFlush notes a flush. Unary calls flush too, so a call's makes it a stream only if it then stays open.
func (w *writer) noteFlush() {
	switch f := w.record.facts; {
	case w.record.reply == nil:
		f.markFlushed()
	case !f.call.flushed:
		f.call.flushed, f.call.flushedAt = true, clock.Now()
		f.notify()
	}
}

func (c *call) lingers() bool { return c.flushed && clock.Now()-c.flushedAt >= StreamAge }

// Flushed reports whether the response is a stream, or has been flushed and so may become one.
func (f *Facts) Flushed() bool { return f.stream || f.flushed || f.call != nil && f.call.flushed }
