package rpc

import (
	"net/http"
	"strings"
)

// Protocol is a way to carry calls over HTTP.
type Protocol uint8

// The protocols.
const (
	None          Protocol = iota
	ConnectUnary           // its outcome is its HTTP status
	GRPC                   // its outcome is in the trailers
	Web                    // its outcome is in the last frame of the body
	WebText                // it is Web in base64
	ConnectStream          // its outcome is in the last frame of the body
)

// Framed reports whether the protocol's bodies are frames, and so its HTTP status is always 200.
func (p Protocol) Framed() bool { return p >= GRPC }

// ProtocolOf returns the protocol that a request claims to speak. Any client can claim any, so this
// may decide how it is answered, but never how it is treated.
func ProtocolOf(r *http.Request) Protocol {
	if r.Method != http.MethodPost {
		if r.Method == http.MethodGet && r.URL != nil && hasParameter(r.URL.RawQuery, "connect=v1") {
			return ConnectUnary
		}
		return None
	}
	if p := ProtocolIn(r.Header); p != None || r.Header["Connect-Protocol-Version"] == nil {
		return p
	}
	return ConnectUnary
}

func hasParameter(query, wanted string) bool {
	if !strings.Contains(query, wanted) {
		return false
	}
	return strings.Contains("&"+query+"&", "&"+wanted+"&")
}

var mediaTypes = [...]struct {
	name     string
	protocol Protocol
}{
	{"application/grpc", GRPC},
	{"application/grpc-web", Web},
	{"application/grpc-web-text", WebText},
	{"application/connect", ConnectStream},
	{"application/proto", ConnectUnary},
}

// ProtocolIn returns the protocol that the Content-Type of a request or a response names.
func ProtocolIn(h http.Header) Protocol {
	name := first(h["Content-Type"])
	if end := strings.IndexAny(name, "+; "); end >= 0 {
		name = name[:end]
	}
	for _, known := range &mediaTypes {
		if len(name) == len(known.name) && strings.EqualFold(name, known.name) {
			return known.protocol
		}
	}
	return None
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return strings.TrimSpace(values[0])
}

// HasTimeout reports whether r is a call whose client has set a deadline of its own.
func HasTimeout(r *http.Request) bool {
	return ProtocolOf(r) != None && (r.Header["Grpc-Timeout"] != nil || r.Header["Connect-Timeout-Ms"] != nil)
}

// maxMethodLength is far more than any real method's full name has.
const maxMethodLength = 200

// IsMethod reports whether a path has the form of a method's full name, as /shop.v1.Orders/Get does.
// The service must be in a package and begin with a capital, which sets it apart from ordinary paths.
func IsMethod(path string) bool {
	dot := strings.LastIndexByte(path, '.')
	if dot < 2 || len(path) > maxMethodLength || path[0] != '/' {
		return false
	}
	service, method, _ := strings.Cut(path[dot+1:], "/")
	if !isIdentifier(service) || service[0] > 'Z' || !isIdentifier(method) {
		return false
	}
	for part := range strings.SplitSeq(path[1:dot], ".") {
		if !isIdentifier(part) {
			return false
		}
	}
	return true
}

func isIdentifier(text string) bool {
	for i := range len(text) {
		c := text[i]
		if letter, digit := (c|0x20)-'a' < 26, c-'0' < 10; !letter && c != '_' && (!digit || i == 0) {
			return false
		}
	}
	return text != ""
}
